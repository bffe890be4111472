package spec

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"outflow/internal/fault"
)

// HTTP is a step that calls an endpoint, and may wait for the job that this starts.
type HTTP struct {
	Endpoint   string `json:"endpoint" shorthand:"true" expr:"never" doc:"An entry of endpoints in relay.yaml."`
	Request    `json:",inline"`
	Headers    map[string]string `json:"headers,omitempty"`
	Repeatable bool              `json:"repeatable,omitempty" doc:"Send a POST again if nobody can tell whether it arrived."`
	Poll       *Poll             `json:"poll,omitempty"`
	Declared   `json:",inline"`
}

// Request is a call to an endpoint.
type Request struct {
	Method string            `json:"method,omitempty" doc:"The default is POST with a body, and GET without."`
	Path   string            `json:"path,omitempty" doc:"What follows the endpoint's URL, not escaped."`
	Query  map[string]string `json:"query,omitempty"`
	Body   any               `json:"body,omitempty" doc:"A text is sent as it is, and all else as JSON."`
}

// Poll says how to follow a job. In its texts, {FIELD} stands for that field of the reply that started the job, and {{ for a brace.
type Poll struct {
	Path      string            `json:"path,omitempty" expr:"braces" doc:"The default is the reply's Location."`
	Query     map[string]string `json:"query,omitempty" expr:"braces"`
	Every     string            `json:"every,omitempty" doc:"The default is 15s."`
	Status    string            `json:"status" doc:"The field that has the job's state, such as state.result_state."`
	Running   []string          `json:"running" doc:"The states to wait in. An absent field counts as the empty text."`
	Succeeded []string          `json:"succeeded" doc:"Any state in neither list fails the step."`
	Message   string            `json:"message,omitempty" doc:"The field that says why the job failed."`
	Cancel    *Request          `json:"cancel,omitempty" expr:"braces" doc:"The call that stops the job when the step is cancelled or times out."`
}

// Verb returns the request's method.
func (r Request) Verb() string {
	if r.Method == "" && r.Body != nil {
		return "POST"
	}
	return cmp.Or(strings.ToUpper(r.Method), "GET")
}

// Interval returns the time between the looks of a valid poll.
func (p *Poll) Interval() time.Duration { return duration(p.Every, "15s") }

// Validate keeps a request below its endpoint's URL.
func (r Request) Validate() error {
	// Some servers take a backslash for a slash, or drop what follows a semicolon.
	segments := strings.FieldsFunc(r.Path, func(c rune) bool { return c == '/' || c == '\\' || c == ';' })
	if slices.Contains(segments, "..") || strings.Contains(r.Path, "://") || strings.ContainsAny(r.Path, "?#") {
		return fault.New(fault.Invalid, "path: %.200q is not a path below the endpoint's URL", r.Path).Fix("Write it without a host, `..` or `?`. Parameters go under `query`.")
	}
	return oneOf("method", r.Verb(), "GET", "POST", "PUT", "PATCH", "DELETE")
}

// Validate checks all that can be known without the relay.
func (h *HTTP) Validate() error {
	for name, value := range h.Headers {
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return fault.New(fault.Invalid, "headers: %.80q cannot be sent", name).Fix("Give a plain name, and a value on one line.")
		}
		if slices.Contains([]string{"authorization", "proxy-authorization", "cookie", "host"}, strings.ToLower(name)) {
			return fault.New(fault.Invalid, "headers: a step cannot set %s", name).Fix("The address and the way to sign in belong to the endpoint, in relay.yaml.")
		}
	}
	err := cmp.Or(CheckIdentifier("endpoint", h.Endpoint), h.Request.Validate(), h.validate())
	if h.Poll != nil {
		err = cmp.Or(err, within("poll", h.Poll.validate()))
	}
	return err
}

func (p *Poll) validate() error {
	if p.Status == "" || len(p.Running) == 0 || len(p.Succeeded) == 0 {
		return fault.New(fault.Invalid, "nothing says when the job has ended").Fix("Give `status`, `running` and `succeeded`.")
	}
	if p.Path == "" && len(p.Query) > 0 {
		return fault.New(fault.Invalid, "`query` needs a `path`").Fix("Give both, or neither to follow the reply's Location.")
	}
	err := cmp.Or(Request{Path: p.Path}.Validate(), checkTime("every", p.Every, 10*time.Millisecond))
	if p.Cancel != nil {
		err = cmp.Or(err, within("cancel", p.Cancel.Validate()))
	}
	return err
}
