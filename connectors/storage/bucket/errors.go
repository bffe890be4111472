package bucket

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"

	"outflow/internal/fault"
)

// Refusal is a service's answer to a request that it did not carry out.
type Refusal struct {
	Status int    // HTTP's
	Reason string // the service's own word for it, if any
}

// Passing reports whether the same request may work later.
func (r Refusal) Passing() bool {
	return r.Status == http.StatusRequestTimeout || r.Status == http.StatusTooManyRequests ||
		r.Status >= http.StatusInternalServerError && r.Status != http.StatusNotImplemented
}

// Interrupted reports whether err came from the network.
func Interrupted(err error) bool {
	_, network := errors.AsType[net.Error](err)
	return network || errors.Is(err, io.ErrUnexpectedEOF)
}

type action string

const (
	listing  action = "listing"
	reading  action = "reading"
	writing  action = "writing"
	moving   action = "moving"
	deleting action = "deleting"
)

// explain turns a client library's error into one of ours. Only a missing file is fs.ErrNotExist:
// a missing bucket or permission must never pass for an empty table.
func (s *store) explain(ctx context.Context, doing action, path string, err error) error {
	if err == nil {
		return nil
	}
	what := fmt.Sprintf("%s %s/%s%s", doing, s.place.name, s.place.folder, path)
	if ours, ok := errors.AsType[*fault.Error](err); ok {
		return fmt.Errorf("%s: %w", what, ours)
	}
	if ctx.Err() != nil {
		return fmt.Errorf("%s: %w", what, ctx.Err())
	}
	if errors.Is(err, fs.ErrNotExist) && doing == reading {
		return fmt.Errorf("%s: %w", what, fs.ErrNotExist)
	}
	refusal := s.service.Refusal(err)
	answer := fmt.Sprintf("%s: the store answered %d %s", what, refusal.Status, cmp.Or(refusal.Reason, http.StatusText(refusal.Status)))
	switch refusal.Status {
	case 0:
		return unanswered(what, err)
	case http.StatusNotFound:
		if doing == listing || doing == writing || refusal.Reason == "NoSuchBucket" || refusal.Reason == "ContainerNotFound" {
			return fault.New(fault.Invalid, "%s", answer).Fix("Check the name %s in the url, or create that bucket or container.", s.place.Bucket)
		}
		return fmt.Errorf("%s: %w", what, fs.ErrNotExist)
	case http.StatusPreconditionFailed:
		if doing == writing {
			return fmt.Errorf("%s: %w", what, fs.ErrExist)
		}
	case http.StatusUnauthorized, http.StatusForbidden:
		return fault.New(fault.Denied, "%s", answer).Fix("Check the credentials and this machine's clock. %s", s.access)
	case http.StatusNotImplemented:
		return fault.New(fault.Invalid, "%s: %w", answer, errors.ErrUnsupported).Fix("Upgrade the store, or use another.")
	}
	if refusal.Passing() {
		return fault.New(fault.Transient, "%s", answer).Fix("Try again later.")
	}
	return fault.New(fault.Failed, "%s", answer).Fix("Check the url's endpoint and region, and the bucket's own rules.")
}

func unanswered(what string, err error) error {
	cause := fault.OneLine(err.Error())
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return fault.New(fault.Invalid, "%s: %s", what, cause).Fix("Check the endpoint, and add its authority to this machine's trusted certificates.")
	}
	return fault.New(fault.Transient, "%s: %s", what, cause).Fix("Check the url, and that the relay can reach the store.")
}
