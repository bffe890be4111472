package sqlserver

import (
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"

	mssql "github.com/microsoft/go-mssqldb"
	"github.com/microsoft/go-mssqldb/msdsn"

	"outflow/connectors/source"
	"outflow/internal/fault"
)

// complaint is what a server answered, on one line. The last of its errors often only follows from the first.
type complaint struct {
	numbers []int32
	text    string
}

func (c *complaint) Error() string { return "SQL Server: " + c.text }

func (c *complaint) add(number int32, message string) {
	c.numbers = append(c.numbers, number)
	c.text = strings.TrimSpace(fmt.Sprintf("%s %s (error %d)", c.text, fault.OneLine(message), number))
}

func complaintOf(server mssql.Error) *complaint {
	if len(server.All) == 0 {
		server.All = []mssql.Error{server}
	}
	c := new(complaint)
	for _, one := range server.All[:min(len(server.All), 4)] {
		c.add(one.Number, one.Message)
	}
	return c
}

// answered reports whether the server gave one of these errors.
func answered(err error, numbers ...int32) bool {
	c, ok := errors.AsType[*complaint](err)
	return ok && slices.ContainsFunc(c.numbers, func(n int32) bool { return slices.Contains(numbers, n) })
}

// Errors that callers look for.
const (
	noSuchColumn      = 207
	noSuchObject      = 208
	noSnapshots       = 3952  // in a database that the statement reaches
	cannotOpen        = 4060  // a database that is missing, forbidden or not ready
	inMemoryIsolation = 41332 // a memory-optimized table, under snapshot isolation
)

func classify(err error) error {
	if _, classified := errors.AsType[*fault.Error](err); classified || err == nil {
		return err
	}
	server, ok := errors.AsType[mssql.Error](err)
	if !ok {
		return fault.New(fault.Transient, "the connection to SQL Server broke: %w", err)
	}
	const fatal = 20 // from this severity on, the server ends the session
	if server.Class >= fatal {
		return fault.New(fault.Transient, "%w", complaintOf(server))
	}
	return complaintOf(server).classified()
}

func (c *complaint) classified() error {
	switch {
	case answered(c, 1222):
		return fault.New(fault.Busy, "another session holds a lock on the table").Fix("Run the copy again when its transaction has ended.")
	case answered(c, 229, 230, 262, 297, 300, 916):
		return fault.New(fault.Denied, "%w", c).Fix("Grant SELECT to the connection's login, or skip the columns that it may not read.")
	case answered(c, 3961):
		return fault.New(fault.Transient, "the copy gave way to a statement that altered or truncated the table: %w", c)
	// A changed schema, a kill, a lack of memory or locks, a deadlock, a database or replica that is not ready,
	// snapshots being switched or their versions lost, a shutdown, and Azure's reconfigurations and limits.
	case answered(c, 539, 596, 701, 1204, 1205, 8645, 921, 922, 927, 976, 983, 4221, 18401,
		3907, 3948, 3949, 3950, 3953, 3954, 3956, 3957, 3958, 3966, 6005, 17809, 10928, 10929, 40197, 40501, 40613, 49918):
		return fault.New(fault.Transient, "%w", c)
	}
	return fault.New(fault.Failed, "%w", c)
}

const (
	trustRemedy = "Add ?ca=PATH to the URL to trust the server's authority, server_name=NAME if its certificate has another name, " +
		"or ?tls=skip-verify to encrypt without verifying, as the certificate that a server makes for itself needs."
	newCertificate = "Give the server a new certificate in SQL Server Configuration Manager, or with mssql-conf. "
)

// handshakeRemedies are by what Go's TLS says, since the driver passes on only its text.
var handshakeRemedies = [][2]string{
	{"negative serial number", newCertificate + "To accept this one, set GODEBUG=x509negativeserial=1 in the agent's environment."},
	{"insecure algorithm", newCertificate + "One that is signed with SHA-1 cannot be verified; ?tls=skip-verify encrypts without that."},
	{"x509:", trustRemedy},
	{"does not support encryption", newCertificate + "?tls=false sends password and rows in the clear."},
	{"protocol version", "Install the server's update for TLS 1.2. Until then, add ?tls_min=1.0 to the URL."},
	{"signature algorithm", "Update the server's Windows. To accept SHA-1 in the handshake until then, set GODEBUG=tlssha1=1 in the agent's environment."},
}

const oldServerRemedy = "A server that ends the handshake may lack TLS 1.2, or sign it with SHA-1: install its updates. " +
	"Until then, add ?tls_min=1.0 to the URL, or set GODEBUG=tlssha1=1 in the agent's environment. tls=strict needs SQL Server 2022."

func classifyConnect(err error, config msdsn.Config, dial *dialer) error {
	if server, ok := errors.AsType[mssql.Error](err); ok {
		switch c := complaintOf(server); {
		case answered(c, cannotOpen):
			return fault.New(fault.Denied, "%w", c).Fix("Check the database's name in the URL, and that the login has a user in it.")
		case answered(c, 18452, 18456, 18470, 18486, 18487, 18488):
			return fault.New(fault.Denied, "SQL Server %w: %s", source.ErrRefused, c.text).
				Fix("Check the connection's user and password in agent.yaml. A user without a domain needs a server that allows SQL Server authentication.")
		}
		return classify(err)
	}
	for _, known := range handshakeRemedies {
		if strings.Contains(err.Error(), known[0]) {
			return fault.New(fault.Failed, "no verified TLS connection to SQL Server: %w", err).Fix("%s", known[1])
		}
	}
	_, network := errors.AsType[net.Error](err)
	switch {
	case !dial.dialed && config.Instance != "":
		return fault.New(fault.Transient, "the SQL Server Browser on %s did not name a port for the instance %s", config.Host, config.Instance).
			Fix("Check the name, that the instance has TCP/IP enabled, and that UDP port 1434 is open; or give the instance's port in the URL.")
	case strings.Contains(err.Error(), "TLS Handshake") && dial.ctx.Err() == nil:
		return fault.New(fault.Transient, "no TLS connection to SQL Server: %w", err).Fix(oldServerRemedy)
	case config.Parameters != nil && dial.socket != nil && !network && !errors.Is(err, io.EOF):
		return fault.New(fault.Denied, "Kerberos %w: %s", source.ErrRefused, fault.OneLine(err.Error())).
			Fix("Check the user, its password or keytab, krb5_config, that the realm's KDC is up, and that it knows %s; `spn` in the URL names another.", config.ServerSPN)
	}
	return fault.New(fault.Transient, "cannot reach SQL Server: %w", err).Fix("Check the URL in agent.yaml, that the server is up, and that it has TCP/IP enabled.")
}
