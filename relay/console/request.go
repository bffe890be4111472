package console

import (
	"net/http"
	"net/url"
	"strconv"
	"strings"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"outflow/relay/access"
	"outflow/relay/console/ui"
)

// pageSize is how many rows a list shows at once.
const pageSize = 50

type request struct {
	*http.Request
	w http.ResponseWriter
}

func (r *request) may(action access.Action) bool { return access.May(r.Context(), action) }

func (r *request) query(name string) string { return r.URL.Query().Get(name) }

// number returns a parameter that counts something, or 0 if it does not.
func (r *request) number(name string) int { return whole(r.query(name)) }

// with returns this page's address with parameters, given as name and value, replaced. An empty value removes one.
func (r *request) with(pairs ...string) string {
	query := r.URL.Query()
	for i := 0; i < len(pairs); i += 2 {
		if query.Set(pairs[i], pairs[i+1]); pairs[i+1] == "" {
			query.Del(pairs[i])
		}
	}
	return (&url.URL{Path: r.URL.Path, RawPath: r.URL.RawPath, RawQuery: query.Encode()}).String()
}

func form(address string, children ...g.Node) g.Node {
	return h.Form(h.Method("post"), h.Action(address), g.Group(children))
}

// button is a form of one button, for those who may press it. If there is a question, the browser asks it first.
func (r *request) button(action access.Action, address, label, question string) g.Node {
	if !r.may(action) {
		return nil
	}
	if question == "" {
		return form(address, ui.Button(label, ui.Plain))
	}
	return form(address, h.Data("confirm", question), ui.Button(label, ui.Danger))
}

// pager leads through a list that is paged by the parameter "offset".
func (r *request) pager(shown, total int) g.Node {
	offset := r.number("offset")
	var previous, next string
	if offset > 0 {
		previous = r.with("offset", strconv.Itoa(max(offset-pageSize, 0)))
	}
	if offset+shown < total {
		next = r.with("offset", strconv.Itoa(offset+shown))
	}
	return ui.Pager(ui.Count(min(offset+1, offset+shown))+"–"+ui.Count(offset+shown)+" of "+ui.Count(total), previous, next)
}

// pageOf cuts the page that was asked for out of a whole list.
func pageOf[T any](r *request, all []T) ([]T, g.Node) {
	shown := all[min(r.number("offset"), len(all)):]
	shown = shown[:min(pageSize, len(shown))]
	return shown, r.pager(len(shown), len(all))
}

// cursorPager leads through a list whose pages start after a parameter's value. Next is empty on the last.
func (r *request) cursorPager(parameter, next string) g.Node {
	var first string
	if r.query(parameter) != "" {
		first = r.with(parameter, "")
	}
	return ui.ForwardPager(first, next)
}

// choice is a filter's list of options, for a parameter.
func (r *request) choice(parameter, label string, options ...ui.Option) g.Node {
	return ui.Select(parameter, r.query(parameter), options, h.Aria("label", label))
}

func (r *request) statusFilter(statuses ...string) g.Node {
	options := []ui.Option{{Label: "Any status"}}
	for _, status := range statuses {
		options = append(options, ui.Option{Value: status, Label: ui.Capital(status)})
	}
	return r.choice("status", "Status", options...)
}

// wanted returns what tells whether an entry passes the parameters "status" and "q".
func (r *request) wanted() func(status, name string) bool {
	only, search := r.query("status"), strings.ToLower(strings.TrimSpace(r.query("q")))
	return func(status, name string) bool {
		return (only == "" || only == status) && (search == "" || strings.Contains(strings.ToLower(name), search))
	}
}

func whole(text string) int {
	n, err := strconv.ParseUint(text, 10, 31)
	if err != nil {
		return 0
	}
	return int(n)
}
