// Package share reads file shares: local folders, SMB and SFTP. It holds all that they have in common: the walk,
// the checks on paths, deadlines, reconnection and reading ahead. A kind of share supplies only a Session.
package share

import (
	"context"
	"io"
	"iter"
	"net/url"
	"time"

	"outflow/connectors/source"
	"outflow/connectors/storage"
)

// Opener checks a share's settings, and prepares it without connecting to it.
type Opener func(Config) (Share, error)

// Config is one connection of agent.yaml. A setting that the kind of share does not have is refused.
type Config struct {
	URL *url.URL // without user and password
	// Dir is where relative file paths start.
	Dir string
	// Credentials is asked for each new session.
	Credentials source.Credentials

	// Key returns an SFTP private key, and is asked for each new session. The login's password unlocks
	// a key that has a passphrase.
	Key func(context.Context) (string, error)
	// HostKeys are those that an SFTP server may present, each a SHA256: fingerprint or a public key's line.
	HostKeys []string

	// Domain is that of an SMB account. It may also be given as DOMAIN\user or user@domain.
	Domain string
	// Encrypt refuses an SMB session that is not encrypted.
	Encrypt bool

	// MaxConnections, if not 0, bounds the connections to the server. SMB uses up to MostConnections, and SFTP one.
	MaxConnections int
	// Patience is how long a call waits while nothing arrives. The default is a minute.
	Patience time.Duration
}

// Share is a tree of files that is only read. It is safe for concurrent use, and is fastest on small
// files with some 64 calls under way.
//
// No path leads out of the root, and a listing follows no link. A lost or silent session fails the calls
// under way, and the files open on it, as fault.Transient; the next call connects anew. Other errors are
// fault.NotFound (and fs.ErrNotExist), fault.Denied, fault.Invalid, or fault.Busy for a file that
// another program has locked. A missing root is fault.NotFound but not fs.ErrNotExist.
type Share interface {
	// List gives sizes and times at no further cost. A prefix whose folder is missing yields nothing.
	storage.Reader
	// Walk is List with a say in which folders are read.
	Walk(ctx context.Context, walk Walk) iter.Seq2[storage.Object, error]
	// OpenFile is Open. To give a known size as the length saves a round trip. The file is of use until ctx ends.
	OpenFile(ctx context.Context, path string, offset, length int64) (File, error)
	// Close ends the session and the calls under way.
	Close()
}

// SmallReader is a Share with a quicker way to read a small file.
type SmallReader interface {
	// ReadSmall fills data from the start of a file, and returns the size and time that the file has after that.
	// If it cannot, for whatever reason, OpenFile will tell.
	ReadSmall(ctx context.Context, path string, data []byte) (after storage.Object, ok bool)
}

// Walk selects what is listed. Its functions may be nil, and are called on the goroutine that ranges.
type Walk struct {
	Prefix string
	// Enter says whether to read a folder below that of the prefix. The path has no / at its end.
	Enter func(folder string) bool
	// PassedOver is told of each link, device, pipe and socket.
	PassedOver func(path string)
}

// ReadAhead is the most memory that an open file holds. A smaller file holds no more than its size.
const ReadAhead = 4 << 20

// File is an open file. Read gives the range that was asked for, and ends early if the file does.
type File interface {
	io.ReadCloser
	// ReadAt counts from the start of the file, whatever the range, and is safe for concurrent use.
	io.ReaderAt
	// Stat returns the size and time that the open file has now, in one round trip.
	Stat() (storage.Object, error)
}

// MostConnections is the most that one session makes to its server.
const MostConnections = 4
