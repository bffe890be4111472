// Package fault gives errors a kind, by which callers decide, and a remedy, which users read.
package fault

import (
	"errors"
	"fmt"
	"strings"
)

// Kind says what a caller can do about an error.
type Kind string

// The kinds. They travel over the wire under these names.
const (
	Failed    Kind = "failed"    // trying again would not help
	Invalid   Kind = "invalid"   // the request or a setting is wrong
	NotFound  Kind = "not_found" // the request names something that is not there
	Denied    Kind = "denied"    // a rule or a credential refuses it
	Revoked   Kind = "revoked"   // the agent's identity has been withdrawn
	Transient Kind = "transient" // it may work if tried again
	Busy      Kind = "busy"      // someone else holds a lock; nothing was read yet
	TooLarge  Kind = "too_large" // a row does not fit the memory reserved for it
	Stale     Kind = "stale"     // the lease or attempt has been replaced
)

// Error is a classified error.
type Error struct {
	Kind   Kind
	cause  error
	remedy string
}

// New formats an error of the given kind; %w wraps as in fmt.Errorf.
func New(kind Kind, format string, args ...any) *Error {
	return &Error{Kind: kind, cause: fmt.Errorf(format, args...)}
}

// Fix attaches the remedy, a whole sentence that is shown on a line of its own.
func (e *Error) Fix(format string, args ...any) *Error {
	e.remedy = fmt.Sprintf(format, args...)
	return e
}

func (e *Error) Error() string {
	if e.remedy == "" {
		return e.cause.Error()
	}
	return e.cause.Error() + "\n" + e.remedy
}

func (e *Error) Unwrap() error { return e.cause }

// Parts returns an error's cause and its remedy, which may be empty.
func Parts(err error) (cause, remedy string) { return Split(err.Error()) }

// Split is Parts for an error's text. A line that starts with a tab, as some drivers write them, belongs to the cause.
func Split(text string) (cause, remedy string) {
	cause, remedy, _ = strings.Cut(strings.ReplaceAll(text, "\n\t", " "), "\n")
	return cause, remedy
}

// OneLine keeps another program's words on the line of the cause, where none can pass for the remedy.
func OneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

// KindOf returns the outermost kind in err's chain: Failed if there is none, and "" for nil.
func KindOf(err error) Kind {
	if err == nil {
		return ""
	}
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Kind
	}
	return Failed
}
