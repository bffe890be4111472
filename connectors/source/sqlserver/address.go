package sqlserver

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"maps"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"

	_ "github.com/microsoft/go-mssqldb/integratedauth/krb5" // the driver's own way to offer Kerberos
	"github.com/microsoft/go-mssqldb/msdsn"

	"outflow/internal/certpool"
	"outflow/internal/fault"
	"outflow/internal/fileurl"
	"outflow/internal/loopback"
	"outflow/internal/suggest"
)

const (
	application = "outflow"
	// packetSize is the largest that a server takes on an encrypted connection.
	packetSize = 16383
)

// choices has the URL's parameters, and the values of those that have only a few.
var choices = map[string][]string{
	"database": nil, "instance": nil, "intent": {"read_only"}, "masks": {"copy"},
	"tls": {"true", "strict", "skip-verify", "false"}, "tls_min": {"1.0", "1.1", "1.2", "1.3"}, "ca": nil, "server_name": nil,
	"auth": {"kerberos"}, "keytab": nil, "krb5_config": nil, "spn": nil, "channel_binding": {"true", "false"},
}

// otherSpellings are what Microsoft's drivers call the same things.
var otherSpellings = map[string]string{
	"encrypt": "tls", "trustservercertificate": "tls=skip-verify", "certificate": "ca", "hostnameincertificate": "server_name",
	"tlsmin": "tls_min", "applicationintent": "intent=read_only", "authenticator": "auth=kerberos", "serverspn": "spn",
	"databasename": "database", "initial catalog": "database", "instancename": "instance",
}

func checkParameters(parameters url.Values) error {
	for name := range parameters {
		values, known := choices[name]
		switch value, ours := parameters.Get(name), otherSpellings[strings.ToLower(name)]; {
		case ours != "":
			return fault.New(fault.Invalid, "the URL has the unknown parameter `%s`", name).Fix("Here that is `%s`.", ours)
		case !known:
			return fault.New(fault.Invalid, "the URL has the unknown parameter `%s`", name).Fix("%s", suggest.Hint(name, slices.Sorted(maps.Keys(choices))))
		case values != nil && !slices.Contains(values, value):
			return fault.New(fault.Invalid, "the URL has %s=%s", name, value).Fix("Use one of: %s.", strings.Join(values, ", "))
		}
	}
	return nil
}

// driverConfig reads sqlserver://host:port/database?instance=NAME, and also Microsoft's sqlserver://host/INSTANCE?database=NAME.
// Files are found from dir.
func driverConfig(address *url.URL, dir string) (msdsn.Config, error) {
	parameters, err := url.ParseQuery(address.RawQuery)
	if err != nil {
		return msdsn.Config{}, fault.New(fault.Invalid, "the URL's parameters cannot be read").Fix("Join them with &, and write a ; as %%3B.")
	}
	if err := checkParameters(parameters); err != nil {
		return msdsn.Config{}, err
	}
	file := func(name string) string { return fileurl.From(dir, parameters.Get(name)) }
	config := msdsn.Config{
		Host: cmp.Or(address.Hostname(), "localhost"), Database: strings.TrimPrefix(address.Path, "/"), Instance: parameters.Get("instance"),
		AppName: application, PacketSize: packetSize, Protocols: []string{"tcp"}, BrowserMessage: msdsn.BrowserAllInstances, DisableRetry: true,
		ReadOnlyIntent: parameters.Has("intent"), EpaEnabled: parameters.Get("channel_binding") == "true",
		HostInCertificateProvided: parameters.Has("server_name"),
	}
	if parameters.Has("database") {
		config.Instance, config.Database = cmp.Or(config.Instance, config.Database), parameters.Get("database")
	}
	if config.Port, err = strconv.ParseUint(cmp.Or(address.Port(), "0"), 10, 16); err != nil || config.Database == "" {
		return config, fault.New(fault.Invalid, "the URL needs a database, and a port below 65536 if it has one").
			Fix("Write it like sqlserver://reader@db1:1433/erp, or sqlserver://reader@db1/erp?instance=SQLEXPRESS.")
	}
	config.Workstation, _ = os.Hostname() // only shown
	config.ServerSPN = cmp.Or(parameters.Get("spn"), "MSSQLSvc/"+config.Host+":"+cmp.Or(address.Port(), config.Instance, "1433"))
	if parameters.Has("auth") {
		config.Parameters = map[string]string{"authenticator": "krb5", "krb5-keytabfile": file("keytab"), "krb5-configfile": file("krb5_config")}
	} else if parameters.Has("keytab") || parameters.Has("krb5_config") {
		return config, fault.New(fault.Invalid, "keytab and krb5_config are settings of Kerberos").Fix("Add auth=kerberos to the URL.")
	}
	return config, secure(&config, parameters, file("ca"))
}

var tlsVersions = map[string]uint16{"1.0": tls.VersionTLS10, "1.1": tls.VersionTLS11, "1.3": tls.VersionTLS13}

func secure(config *msdsn.Config, parameters url.Values, authority string) error {
	// The server expects each of its packets in a record of its own.
	config.TLSConfig = &tls.Config{
		ServerName: cmp.Or(parameters.Get("server_name"), config.Host), DynamicRecordSizingDisabled: true,
		MinVersion: cmp.Or(tlsVersions[parameters.Get("tls_min")], tls.VersionTLS12),
	}
	if config.TLSConfig.MinVersion < tls.VersionTLS12 { // servers of that age may know only the RSA key exchange
		for _, suite := range append(tls.CipherSuites(), tls.InsecureCipherSuites()...) {
			if !strings.Contains(suite.Name, "RC4") {
				config.TLSConfig.CipherSuites = append(config.TLSConfig.CipherSuites, suite.ID)
			}
		}
	}
	mode := parameters.Get("tls")
	if authority != "" {
		if config.TLSConfig.RootCAs = x509.NewCertPool(); !certpool.AddFile(config.TLSConfig.RootCAs, authority) {
			return fault.New(fault.Invalid, "no certificate could be read from ca=%s", authority).Fix("Name a PEM file that the agent may read.")
		} else if mode == "skip-verify" || mode == "false" {
			return fault.New(fault.Invalid, "the URL has both ca and tls=%s, which verifies nothing", mode).Fix("Remove one of them.")
		}
	}
	switch config.Encryption = msdsn.EncryptionRequired; {
	case mode == "" && authority == "" && !parameters.Has("server_name") && loopback.Host(config.Host):
		// The server then encrypts the sign-in, and the rest only if it insists.
		config.Encryption, config.TLSConfig.InsecureSkipVerify = msdsn.EncryptionOff, true
	case mode == "strict":
		config.Encryption = msdsn.EncryptionStrict
	case mode == "skip-verify":
		config.TLSConfig.InsecureSkipVerify = true
	case mode == "false":
		config.Encryption = msdsn.EncryptionDisabled
	}
	return nil
}
