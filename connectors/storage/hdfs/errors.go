package hdfs

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"strings"
	"syscall"

	"github.com/colinmarc/hdfs/v2"

	"outflow/internal/fault"
)

const access = "Give the relay's user read, write and execute on the folder, with `hdfs dfs -chown` or an ACL."

// classify turns an error of the library into one of ours. What is no answer of a name node may pass.
func classify(err error) error {
	if _, ours := errors.AsType[*fault.Error](err); ours || err == nil || errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	if answer := hdfs.Error(nil); errors.As(err, &answer) {
		return classifyAnswer(answer)
	}
	if wrapper, ok := errors.AsType[*fs.PathError](err); ok {
		err = wrapper.Err
	}
	switch _, network := errors.AsType[*net.OpError](err); {
	case network: // whose own EACCES says nothing of the file
	case errors.Is(err, fs.ErrInvalid) || errors.Is(err, syscall.ENOTEMPTY):
		return fault.New(fault.Failed, "%s", err.Error()).Fix("Check what is at that path.")
	case errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrExist):
		return err
	case errors.Is(err, fs.ErrPermission):
		return fault.New(fault.Denied, "permission denied").Fix(access)
	}
	return fault.New(fault.Transient, "%s", fault.OneLine(err.Error())).Fix("Check the url, and that the relay can reach the name nodes and every data node.")
}

func classifyAnswer(answer hdfs.Error) error {
	said, _, _ := strings.Cut(answer.Message(), "\n") // a stack trace follows
	switch answer.Exception()[strings.LastIndexAny(answer.Exception(), ".$")+1:] {
	case "FileNotFoundException":
		return fs.ErrNotExist
	case "FileAlreadyExistsException":
		return fs.ErrExist
	case "AccessControlException":
		return fault.New(fault.Denied, "%s", said).Fix(access)
	case "DSQuotaExceededException", "NSQuotaExceededException", "QuotaByStorageTypeExceededException", "MaxDirectoryItemsExceededException":
		return fault.New(fault.Failed, "%s", said).Fix("Make room in the folder, or have its quota raised.")
	case "InvalidPathException", "PathComponentTooLongException", "ParentNotDirectoryException":
		return fault.New(fault.Invalid, "%s", said).Fix("Choose another name.")
	}
	return fault.New(fault.Transient, "the name node answered: %s", said).Fix("Check the cluster with `hdfs dfsadmin -report`, and try again.")
}

// classifyConnecting has to go by the text, into which the library flattens the errors of a handshake.
func classifyConnecting(err error) error {
	text := fault.OneLine(err.Error())
	switch {
	case strings.Contains(text, "kerberos authentication not supported"):
		return fault.New(fault.Invalid, "the cluster does not use Kerberos").Fix("Give user=NAME in the url, in place of Kerberos's parameters.")
	case strings.Contains(text, "KDC_Error") || strings.Contains(text, "SaslException"):
		return fault.New(fault.Denied, "%s", text).Fix("Check namenode_principal, and name each name node by the host in its principal.")
	case strings.Contains(text, "AccessControlException") || strings.Contains(text, "unexpected sequence number"):
		return fault.New(fault.Denied, "the name node refused the sign-in: %s", text).Fix("If the cluster uses Kerberos, add principal, keytab and namenode_principal to the url.")
	}
	return classify(err)
}

// explain says what was being done.
func (s *store) explain(ctx context.Context, doing, file string, err error) error {
	if err == nil {
		return nil
	}
	if ctx.Err() != nil {
		err = ctx.Err()
	}
	return fmt.Errorf("%s %s%s: %w", doing, s.name, file, err)
}
