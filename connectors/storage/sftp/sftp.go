// Package sftp reads a folder of an SFTP server whose host key is pinned.
package sftp

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"net"
	"path"
	"strings"

	"github.com/pkg/sftp"
	"golang.org/x/crypto/ssh"

	"outflow/connectors/storage/share"
	"outflow/internal/fault"
)

// Open is the share.Opener for URLs like sftp://server/absolute/folder and sftp://server/~/folder.
func Open(config share.Config) (share.Share, error) {
	if err := config.Check(); err != nil {
		return nil, err
	}
	if config.URL.Hostname() == "" {
		return nil, fault.New(fault.Invalid, "the url does not name a server").Fix("Write it like sftp://reader@files1/srv/exports.")
	}
	pinned, err := fingerprints(config)
	if err != nil {
		return nil, err
	}
	root := cmp.Or(config.URL.Path, ".")
	if root == "/~" || strings.HasPrefix(root, "/~/") {
		root = "." + root[2:]
	}
	return share.New(config, func(ctx context.Context, progress func()) (share.Session, error) {
		conn, err := signIn(ctx, config, pinned)
		if err != nil {
			return nil, err
		}
		s := new(session)
		if s.client, err = startClient(conn, progress); err != nil {
			return nil, fault.New(fault.KindOf(classify(err)), "cannot start SFTP on %s: %v", config.URL.Host, err).Fix("Check that the account may use SFTP.")
		}
		var info fs.FileInfo
		if s.root, err = s.client.RealPath(root); err == nil {
			info, err = s.client.Stat(s.root)
		}
		if errors.Is(err, fs.ErrNotExist) || err == nil && !info.IsDir() {
			return nil, share.NoRoot(config.URL.Redacted())
		}
		if errors.Is(err, fs.ErrPermission) {
			return nil, fault.New(fault.Denied, "the account may not open %s", config.URL.Redacted()).Fix("Check the url and the folder's permissions.")
		}
		return s, classify(err)
	}), nil
}

func startClient(conn *ssh.Client, progress func()) (*sftp.Client, error) {
	channel, err := conn.NewSession()
	if err != nil {
		return nil, err
	}
	requests, err := channel.StdinPipe()
	if err != nil {
		return nil, err
	}
	answers, err := channel.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := channel.RequestSubsystem("sftp"); err != nil {
		return nil, err
	}
	client, err := sftp.NewClientPipe(heard{answers, progress}, requests, sftp.UseFstat(true))
	if err != nil {
		return nil, err
	}
	// Every server answers reads of 32 KiB. OpenSSH states 255 KiB, but on Windows gives 100, and all that was
	// asked for beyond a short answer is fetched again.
	if _, states := client.HasExtension("limits@openssh.com"); states {
		err = sftp.MaxPacketUnchecked(64 << 10)(client)
	}
	return client, err
}

// heard counts only SFTP's own answers as progress, since a server whose disk hangs still sends keepalives.
type heard struct {
	io.Reader
	progress func()
}

func (h heard) Read(p []byte) (int, error) {
	defer h.progress()
	return h.Reader.Read(p)
}

func classify(err error) error {
	_, network := errors.AsType[*net.OpError](err)
	if network || errors.Is(err, sftp.ErrSSHFxConnectionLost) || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return fault.New(fault.Transient, "the connection was lost: %v", err)
	}
	return err
}

type session struct {
	client *sftp.Client
	root   string // with its links resolved
}

// direct makes a call on a name, unless the server says that the way to the folder or file is through a link.
// The two questions travel together, so the check adds no round trip.
func direct[T any](s *session, name, way string, call func(located string) (T, error)) (T, error) {
	checked := make(chan error, 1)
	go func() {
		want := path.Join(s.root, way)
		resolved, err := s.client.RealPath(want)
		// A Windows server answers in the letter case that is stored, and takes \ for a separator.
		below, inside := strings.CutPrefix(resolved, s.root)
		if err == nil && (!inside || !strings.EqualFold(below, want[len(s.root):]) || strings.Contains(name, `..\`)) {
			err = share.Outside(name)
		}
		checked <- err
	}()
	value, err := call(path.Join(s.root, name))
	return value, classify(cmp.Or(<-checked, err))
}

func (s *session) ReadDir(name string) ([]fs.FileInfo, error) {
	return direct(s, name, name, s.client.ReadDir)
}

func (s *session) Lstat(name string) (fs.FileInfo, error) {
	return direct(s, name, path.Dir(name), s.client.Lstat)
}

func (s *session) Open(name string) (share.Handle, error) {
	file, err := direct(s, name, name, s.client.Open)
	if err != nil && file != nil {
		_ = file.Close()
	}
	return handle{file}, err
}

// Close has nothing to do, as the connection is closed when the session's context ends.
func (*session) Close() error { return nil }

type handle struct{ *sftp.File }

// ReadAt goes on after a short answer, which the library takes for the end of the file but a server may give anywhere.
func (h handle) ReadAt(p []byte, offset int64) (total int, err error) {
	for total < len(p) {
		n, err := h.File.ReadAt(p[total:], offset+int64(total))
		if total += n; err != nil && err != io.EOF { //nolint:errorlint // one that wraps it is a cut connection
			return total, classify(err)
		}
		if n == 0 {
			return total, io.EOF
		}
	}
	return total, nil
}

func (h handle) Stat() (fs.FileInfo, error) {
	info, err := h.File.Stat()
	return info, classify(err)
}
