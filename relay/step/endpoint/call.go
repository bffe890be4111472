package endpoint

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"outflow/internal/fault"
	"outflow/internal/jsonvalue"
	"outflow/internal/version"
	"outflow/protocol/spec"
)

const (
	callTimeout = 5 * time.Minute
	// maxReply bounds what is read of a reply.
	maxReply = 8 << 20
)

// Call is one request.
type Call struct {
	spec.Request
	Headers map[string]string
	// Location, from an earlier Reply, takes the place of the path and the query.
	Location string
}

// Reply is an answer, whatever its status.
type Reply struct {
	Status int `json:"status"`
	// Body is decoded JSON, or else text.
	Body any `json:"body"`
	// Location may hold a secret.
	Location   string        `json:"location,omitempty"`
	RetryAfter time.Duration `json:"-"`
	// Unsure says that the call failed, and may yet have been carried out.
	Unsure bool `json:"-"`
}

// Malformed reports whether the endpoint finds fault with the request itself, so that it is no use to send it again.
func (r Reply) Malformed() bool {
	return r.Status == http.StatusBadRequest || r.Status == http.StatusRequestEntityTooLarge || r.Status == http.StatusUnprocessableEntity
}

func sameHost(a, b *url.URL) bool { return a.Scheme == b.Scheme && strings.EqualFold(a.Host, b.Host) }

// follow takes a redirect only on the same host, and none that would drop a POST and report the success of a GET.
func follow(next *http.Request, before []*http.Request) error {
	first := before[0]
	if len(before) > 5 || !sameHost(next.URL, first.URL) || next.Method != first.Method && next.Response.StatusCode != http.StatusSeeOther {
		return http.ErrUseLastResponse
	}
	return nil
}

func withoutURL(err error) error {
	if failed, is := errors.AsType[*url.Error](err); is {
		return failed.Err
	}
	return err
}

func kindOf(status int) fault.Kind {
	switch {
	case status == http.StatusRequestTimeout || status == http.StatusTooManyRequests || status >= 500 && status != http.StatusNotImplemented:
		return fault.Transient
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return fault.Denied
	}
	return fault.Failed
}

// Do makes a call, and fails unless its status is 2xx. What may pass by itself is fault.Transient.
func (e *Endpoint) Do(ctx context.Context, call Call) (Reply, error) {
	reply, err := e.do(ctx, call, false)
	if reply.Status == http.StatusUnauthorized && !reply.Unsure && (e.config.OAuth != nil || e.config.LoginURL != "") {
		reply, err = e.do(ctx, call, true)
	}
	if err != nil {
		err = fmt.Errorf("endpoint %s: %w", e.name, err)
	}
	return reply, err
}

func (e *Endpoint) do(ctx context.Context, call Call, signIn bool) (reply Reply, err error) {
	a, err := e.access(ctx, signIn)
	if err != nil {
		return reply, err
	}
	var sent atomic.Bool
	request, err := a.request(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{WroteHeaders: func() { sent.Store(true) }}), call)
	if err != nil {
		return reply, err
	}
	response, err := e.client.Do(request)
	var body []byte
	if err == nil {
		defer response.Body.Close()
		body, err = io.ReadAll(io.LimitReader(response.Body, maxReply))
	}
	if err != nil {
		return Reply{Unsure: sent.Load()}, fault.New(fault.Transient, "%s", a.secrets.Text(withoutURL(err).Error())).
			Fix("Check that the relay can reach it, and its `url` and `ca_file` in relay.yaml.")
	}
	reply = Reply{Status: response.StatusCode, Body: a.secrets.Value(decode(body))}
	if location, err := response.Location(); err == nil {
		reply.Location = location.String()
	}
	if seconds, err := strconv.ParseUint(response.Header.Get("Retry-After"), 10, 16); err == nil {
		reply.RetryAfter = time.Duration(seconds) * time.Second
	}
	seenOther := response.Request.Method != request.Method // the call was taken, and this answers the GET after its 303
	status := fmt.Sprint(reply.Status, " ", http.StatusText(reply.Status))
	switch {
	case reply.Status < 300:
		return reply, nil
	case reply.Status < 400:
		return reply, fault.New(fault.Failed, "%s: a redirect to another host, or one that would drop the request, is not followed", status).
			Fix("Put the final address in relay.yaml, and check how the endpoint signs in.")
	}
	reply.Unsure = seenOther || reply.Status >= 500 && reply.Status != http.StatusServiceUnavailable
	return reply, fault.New(kindOf(reply.Status), "%s", strings.TrimSuffix(fmt.Sprintf("%s: %.500s", status, oneLine(reply.Body)), ": "))
}

func (a access) request(ctx context.Context, call Call) (*http.Request, error) {
	address, err := a.address(call)
	if err != nil {
		return nil, err
	}
	var body io.Reader
	header := http.Header{"User-Agent": {"Outflow/" + version.Version}}
	if call.Body != nil {
		text, isText := call.Body.(string)
		if header.Set("Content-Type", "text/plain; charset=utf-8"); !isText {
			encoded, err := json.Marshal(call.Body)
			if text = string(encoded); err != nil {
				return nil, fault.New(fault.Invalid, "body: %w", err)
			}
			header.Set("Content-Type", "application/json")
		}
		body = strings.NewReader(text)
	}
	for name, value := range call.Headers {
		header.Set(name, value)
	}
	request, err := http.NewRequestWithContext(ctx, call.Verb(), address.String(), body)
	if err != nil {
		return nil, withoutURL(err)
	}
	maps.Copy(header, a.header)
	request.Header = header
	return request, nil
}

func (a access) address(call Call) (*url.URL, error) {
	if call.Location != "" {
		address, err := url.Parse(call.Location)
		if err != nil || !sameHost(address, a.base) {
			return nil, fault.New(fault.Denied, "the reply's Location is on another host, where the endpoint's credentials do not go").Fix("Give `poll.path`.")
		}
		return address, nil
	}
	if err := call.Validate(); err != nil {
		return nil, err
	}
	address := *a.base
	if call.Path != "" {
		address.RawPath = strings.TrimSuffix(address.EscapedPath(), "/") + (&url.URL{Path: "/" + strings.TrimPrefix(call.Path, "/")}).EscapedPath()
		address.Path, _ = url.PathUnescape(address.RawPath) // it was just escaped
	}
	own, added := address.Query(), url.Values{}
	for name, value := range call.Query {
		if added.Set(name, value); own.Has(name) {
			return nil, fault.New(fault.Invalid, "query: the endpoint's URL sets %s", name).Fix("Leave it out.")
		}
	}
	address.RawQuery = strings.Trim(address.RawQuery+"&"+added.Encode(), "&")
	return &address, nil
}

// decode keeps every digit of a number.
func decode(body []byte) (value any) {
	if !json.Valid(body) || jsonvalue.Decode(body, &value) != nil {
		return strings.ToValidUTF8(string(body), "?")
	}
	return value
}

func asText(value any) string {
	if text, is := value.(string); is || value == nil {
		return text
	}
	encoded, _ := json.Marshal(value) // it was decoded from JSON
	return string(encoded)
}

func oneLine(value any) string { return fault.OneLine(asText(value)) }

// Lingering returns a context that outlasts ctx by some time, in which a call under way can end.
func Lingering(ctx context.Context, by time.Duration) (context.Context, func()) {
	longer, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(by, cancel) })
	return longer, func() { stop(); cancel() }
}
