package bucket

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"outflow/connectors/storage"
	"outflow/internal/fault"
	"outflow/internal/lifeline"
	"outflow/internal/suggest"
)

// Place is what a destination's URL says.
type Place struct {
	Bucket string
	// Endpoint is the parameter of that name, without a / at its end.
	Endpoint   string
	Parameters url.Values
	name       string // for messages
	folder     string // empty, or ends in /
}

// Locate reads SCHEME://BUCKET/FOLDER?PARAMETERS. It knows the parameter endpoint, and those given.
// Its errors repeat no value, which might be a secret.
func Locate(location *url.URL, example string, known ...string) (Place, error) {
	if location.User != nil {
		return Place{}, fault.New(fault.Invalid, "credentials are not written in the url").Fix("Write it like %s, and refer to secrets beside it.", example)
	}
	folder := strings.Trim(location.Path, "/")
	parameters, err := url.ParseQuery(location.RawQuery)
	if err != nil || location.Host == "" || location.Port() != "" || location.Fragment != "" || folder == "." || folder != "" && !fs.ValidPath(folder) {
		return Place{}, fault.New(fault.Invalid, "the url does not name a bucket and a folder in it").Fix("Write it like %s. A server's address goes in ?endpoint=.", example)
	}
	known = append(slices.Clip(known), "endpoint")
	for name := range parameters {
		if !slices.Contains(known, name) {
			return Place{}, fault.New(fault.Invalid, "the url has the unknown parameter %q", name).Fix("%s", suggest.Hint(name, known))
		}
	}
	place := Place{Bucket: location.Host, Endpoint: strings.TrimRight(parameters.Get("endpoint"), "/"), Parameters: parameters, name: location.Scheme + "://" + location.Host}
	if folder != "" {
		place.folder = folder + "/"
	}
	if endpoint, err := url.Parse(place.Endpoint); parameters.Has("endpoint") &&
		(err != nil || endpoint.Scheme != "https" && endpoint.Scheme != "http" || endpoint.Host == "" || endpoint.User != nil || endpoint.RawQuery != "") {
		return Place{}, fault.New(fault.Invalid, "the endpoint is not a server's address").Fix("Write it like endpoint=https://store.example.com:9000.")
	}
	return place, nil
}

// Flag returns a parameter that is true or false.
func (p Place) Flag(name string, unset bool) (bool, error) {
	if !p.Parameters.Has(name) {
		return unset, nil
	}
	value, err := strconv.ParseBool(p.Parameters.Get(name))
	if err != nil {
		return false, fault.New(fault.Invalid, "the url's %s is neither true nor false", name).Fix("Write %s=true, or leave it out.", name)
	}
	return value, nil
}

// Secret returns a secret's present value.
type Secret = storage.Secret

// secretLife keeps a burst of requests from becoming a burst of reads from a secret manager.
const secretLife = time.Second

// Renewing returns a function that builds a credential when first needed, and again whenever a secret has changed.
// A nil secret has the value "".
func Renewing[T any](build func(values []string) (T, error), secrets ...Secret) func(context.Context) (T, error) {
	var (
		mu    sync.Mutex
		built T
		from  []string
		asked time.Time
	)
	return func(ctx context.Context) (none T, err error) {
		mu.Lock()
		defer mu.Unlock()
		if time.Since(asked) < secretLife {
			return built, nil
		}
		values := make([]string, len(secrets))
		for i, secret := range secrets {
			if secret == nil {
				continue
			}
			value, err := secret(ctx)
			if err != nil {
				// Not wrapped, or a secret's missing file would pass for a missing object.
				return none, fault.New(fault.KindOf(err), "%s", err.Error())
			}
			if values[i] = strings.TrimSpace(value); values[i] == "" {
				return none, fault.New(fault.Invalid, "a secret of the destination is empty").Fix("Check what its references point to.")
			}
		}
		if asked.IsZero() || !slices.Equal(values, from) {
			fresh, err := build(values)
			if err != nil {
				return none, err
			}
			built, from = fresh, values
		}
		asked = time.Now()
		return built, nil
	}
}

// SignInFailed explains an error from a cloud's identity service.
func SignInFailed(err error, remedy string) error {
	if ours, ok := errors.AsType[*fault.Error](err); ok {
		return ours
	}
	kind := fault.Denied
	if Interrupted(err) {
		kind = fault.Transient
	}
	return fault.New(kind, "signing in: %s", fault.OneLine(err.Error())).Fix("%s", remedy)
}

// Tune fits a transport to many uploads at once, and to files that must arrive as they are stored.
func Tune(transport *http.Transport) {
	transport.MaxIdleConnsPerHost, transport.DisableCompression, transport.ResponseHeaderTimeout = 64, true, 2*time.Minute
	transport.DialContext = lifeline.Dialer(30 * time.Second).DialContext
}

// Editing returns a client that lets edit change a copy of each request. Errors show only the original's URL.
func Editing(edit func(*http.Request) error) *http.Client {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	Tune(transport)
	return &http.Client{
		Transport: editing{transport, edit},
		// The edit would hand the credentials to wherever a redirect leads.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

type editing struct {
	next http.RoundTripper
	edit func(*http.Request) error
}

func (e editing) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	if err := e.edit(request); err != nil {
		if request.Body != nil {
			_ = request.Body.Close()
		}
		return nil, err
	}
	return e.next.RoundTrip(request)
}

// Range returns the Range header for Service.Open's arguments, or "" for a whole object, which may be empty.
func Range(offset, length int64) string {
	switch {
	case length > 0:
		return fmt.Sprintf("bytes=%d-%d", offset, offset+length-1)
	case offset > 0:
		return fmt.Sprintf("bytes=%d-", offset)
	}
	return ""
}
