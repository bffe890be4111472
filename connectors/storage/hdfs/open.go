// Package hdfs stores files in the Hadoop file system, which it speaks to as Hadoop's own client does.
package hdfs

import (
	"cmp"
	"io/fs"
	"net"
	"net/url"
	"os"
	"os/user"
	"path"
	"slices"
	"strings"

	"github.com/colinmarc/hdfs/v2"
	"github.com/colinmarc/hdfs/v2/hadoopconf"

	"outflow/connectors/storage"
	"outflow/internal/fault"
	"outflow/internal/fileurl"
	"outflow/internal/suggest"
)

// Settings are what a destination has beside its URL.
type Settings struct {
	// Password is that of the URL's Kerberos principal.
	Password storage.Secret
	// Dir is where relative file paths start.
	Dir string
}

const (
	example     = "hdfs://NAMENODE:8020/FOLDER?user=outflow"
	defaultPort = "8020"
)

var parameterNames = []string{
	"user", "namenodes", "conf_dir", "use_datanode_hostname",
	"principal", "keytab", "krb5_conf", "namenode_principal", "data_transfer_protection",
}

// Open returns the store at an hdfs:// URL. It makes no request.
func Open(location *url.URL, settings Settings) (storage.Storage, error) {
	parameters, err := parametersOf(location, settings.Dir)
	if err != nil {
		return nil, err
	}
	conf, err := loadConf(parameters)
	if err != nil {
		return nil, err
	}
	options := hdfs.ClientOptionsFromConf(conf)
	if options.Addresses, err = namenodes(location.Host, parameters.Get("namenodes"), conf); err != nil {
		return nil, err
	}
	c := &cluster{options: options}
	if c.login, err = kerberosLogin(parameters, settings.Password, options); err != nil {
		return nil, err
	}
	if c.login == nil {
		c.options.User = cmp.Or(parameters.Get("user"), os.Getenv("HADOOP_USER_NAME"), accountName())
	}
	return &store{cluster: c, name: "hdfs://" + location.Host, root: path.Clean("/" + location.Path)}, nil
}

// parametersOf checks the URL. Its errors repeat no value, which might be a secret.
func parametersOf(location *url.URL, dir string) (url.Values, error) {
	folder := strings.Trim(location.Path, "/")
	parameters, err := url.ParseQuery(location.RawQuery)
	if err != nil || location.User != nil || location.Opaque != "" || location.Fragment != "" || folder != "" && !validPath(folder) {
		return nil, fault.New(fault.Invalid, "the url does not name a name node and a folder").Fix("Write it like %s.", example)
	}
	for name := range parameters {
		if !slices.Contains(parameterNames, name) {
			return nil, fault.New(fault.Invalid, "the url has the unknown parameter %q", name).Fix("%s", suggest.Hint(name, parameterNames))
		}
	}
	for name, values := range map[string][]string{"use_datanode_hostname": {"true", "false"}, "data_transfer_protection": {"authentication", "integrity", "privacy"}} {
		if parameters.Has(name) && !slices.Contains(values, parameters.Get(name)) {
			return nil, fault.New(fault.Invalid, "the url's %s is unknown", name).Fix("Use one of %s.", strings.Join(values, ", "))
		}
	}
	for _, name := range []string{"conf_dir", "keytab", "krb5_conf"} {
		if parameters.Has(name) {
			parameters.Set(name, fileurl.From(dir, parameters.Get(name)))
		}
	}
	return parameters, nil
}

func validPath(name string) bool { return fs.ValidPath(name) && name != "." }

// loadConf returns Hadoop's own settings, under those of the URL.
func loadConf(parameters url.Values) (conf hadoopconf.HadoopConf, err error) {
	if dir := parameters.Get("conf_dir"); dir == "" {
		conf, err = hadoopconf.LoadFromEnvironment()
	} else if conf, err = hadoopconf.Load(dir); err == nil && conf == nil {
		err = fault.New(fault.Invalid, "%s has neither core-site.xml nor hdfs-site.xml", dir)
	}
	if err != nil {
		return nil, fault.New(fault.Invalid, "reading Hadoop's settings: %s", err.Error()).Fix("Check the url's conf_dir, or HADOOP_CONF_DIR.")
	}
	if conf == nil {
		conf = hadoopconf.HadoopConf{}
	}
	for name, key := range map[string]string{
		"namenode_principal": "dfs.namenode.kerberos.principal", "data_transfer_protection": "dfs.data.transfer.protection",
		"use_datanode_hostname": "dfs.client.use.datanode.hostname",
	} {
		conf[key] = cmp.Or(parameters.Get(name), conf[key])
	}
	return conf, nil
}

// namenodes returns the addresses for a URL's host, which is a name node, a name service, or empty for Hadoop's default.
func namenodes(host, listed string, conf hadoopconf.HadoopConf) ([]string, error) {
	var addresses []string
	switch service := conf.NamenodesForNameservice(host); {
	case listed != "":
		addresses = strings.Split(listed, ",")
	case host == "":
		addresses = conf.Namenodes()
	case service != nil:
		addresses = service
	default:
		addresses = []string{host}
	}
	if len(addresses) == 0 || slices.Contains(addresses, "") || strings.Contains(host, ",") {
		return nil, fault.New(fault.Invalid, "the url does not name its name nodes").
			Fix("Write it like %s, or for several like hdfs://CLUSTER/FOLDER?namenodes=nn1:8020,nn2:8020.", example)
	}
	for i, address := range addresses {
		if _, _, err := net.SplitHostPort(address); err != nil {
			addresses[i] = net.JoinHostPort(strings.Trim(address, "[]"), defaultPort)
		}
	}
	return addresses, nil
}

func accountName() string {
	if account, err := user.Current(); err == nil {
		return account.Username
	}
	return "outflow"
}
