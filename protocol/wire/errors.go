package wire

import (
	"context"
	"errors"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"outflow/internal/fault"
)

// NewFailure returns err as it travels, or nil for nil.
func NewFailure(err error) *Failure {
	if err == nil {
		return nil
	}
	return &Failure{Kind: string(fault.KindOf(err)), Message: Clip(err.Error())}
}

// Err is the reverse of NewFailure.
func (f *Failure) Err() error {
	if f == nil {
		return nil
	}
	return fault.New(fault.Kind(Clip(f.GetKind())), "%s", Clip(f.GetMessage()))
}

// Clip makes text fit to send and store: at most MaxText bytes of UTF-8, without NUL.
func Clip(text string) string {
	return strings.ReplaceAll(strings.ToValidUTF8(text[:min(len(text), MaxText)], "?"), "\x00", "?")
}

var codesByKind = map[fault.Kind]codes.Code{
	fault.Invalid: codes.InvalidArgument, fault.NotFound: codes.NotFound, fault.Denied: codes.PermissionDenied,
	fault.Revoked: codes.Unauthenticated, fault.Transient: codes.Unavailable, fault.Stale: codes.Aborted,
}

// ToStatus turns a handler's error into its reply.
func ToStatus(err error) error {
	if err == nil {
		return nil
	}
	if _, fromTransport := status.FromError(err); fromTransport {
		return err
	}
	if errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return status.FromContextError(err).Err()
	}
	failure := NewFailure(err)
	code, known := codesByKind[fault.KindOf(err)]
	if !known {
		code = codes.FailedPrecondition
	}
	reply, _ := status.New(code, failure.GetMessage()).WithDetails(failure) // fails only for codes.OK
	return reply.Err()
}

// FromStatus returns the relay's own error. One that the relay did not send is the link's, and transient,
// unless it says that the call itself cannot work.
func FromStatus(err error) error {
	reply, isStatus := status.FromError(err)
	if err == nil || !isStatus {
		return err
	}
	for _, detail := range reply.Details() {
		if failure, ok := detail.(*Failure); ok {
			return failure.Err()
		}
	}
	if reply.Code() == codes.ResourceExhausted || reply.Code() == codes.Unimplemented {
		return fault.New(fault.Failed, "the relay cannot take this call: %s", reply.Message())
	}
	return fault.New(fault.Transient, "cannot reach the relay: %s", reply.Message())
}
