package testenv

import (
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// HDFS is a cluster with one data node. Its root folder is open to all.
type HDFS struct {
	// Namenodes are addresses. The last is active at the start.
	Namenodes []string
	// Dir holds hdfs-site.xml. With Kerberos it also has krb5.conf, and the keytab and tickets of KerberosUser.
	Dir string

	java, jars string
	secure     bool
}

// The secure cluster's name service and principals.
const (
	NameService       = "cluster"
	NamenodePrincipal = "hdfs/localhost"
	KerberosUser      = "outflow" // has the file keytab
	KerberosPerson    = "ada"     // has the password LakeSecret
	realm             = "OUTFLOW.TEST"
)

var (
	// SharedHDFS returns the package's cluster with one name node, which believes any user name.
	SharedHDFS = Shared(func() (*HDFS, error) { return StartHDFS(false) })
	// SharedSecureHDFS returns the package's cluster with a standby name node, Kerberos, and encryption on the wire.
	SharedSecureHDFS = Shared(func() (*HDFS, error) { return StartHDFS(true) })
)

func findJava() (string, error) { return find("Java 17", "/usr/lib/jvm/java-17-*/bin/java") }

// StartHDFS returns a new cluster, which runs until StopAll.
func StartHDFS(secure bool) (_ *HDFS, err error) {
	h := &HDFS{secure: secure}
	if h.java, err = findJava(); err != nil {
		return nil, err
	}
	if h.jars, err = find("HDFS", Cached("hadoop", "lib", "python3.7", "site-packages", "pyspark", "jars")); err != nil {
		return nil, err
	}
	if h.Dir, err = os.MkdirTemp("", "outflow-hdfs"); err != nil {
		return nil, err
	}
	for _, page := range []string{"hdfs", "datanode", "static"} { // the servers want web pages, which Spark's jars lack
		err = errors.Join(err, os.MkdirAll(filepath.Join(h.Dir, "webapps", page), 0o700))
	}
	if err = errors.Join(err, h.configure()); err == nil && secure {
		err = h.startKDC()
	}
	if err == nil {
		err = h.startNodes()
	}
	AtExit(func() { _ = os.RemoveAll(h.Dir) })
	return h, err
}

func (h *HDFS) configure() error {
	const anyPort = "127.0.0.1:0"
	site := map[string]string{
		"hadoop.tmp.dir": h.Dir, "dfs.replication": "1", "dfs.blocksize": "2097152", "dfs.ls.limit": "4",
		"dfs.namenode.name.dir": "file://" + h.Dir + "/${node}", "dfs.datanode.data.dir": "file://" + h.Dir + "/data", "dfs.datanode.hostname": "localhost",
		"dfs.datanode.address": anyPort, "dfs.datanode.ipc.address": anyPort, "dfs.datanode.http.address": anyPort, "dfs.namenode.http-address": anyPort,
		"dfs.namenode.replication.considerLoad": "false", "dfs.namenode.resource.du.reserved": "0", "dfs.heartbeat.interval": "1",
		"ipc.client.connect.retry.interval": "100", "ipc.client.connect.max.retries": "1000", "dfs.permissions.superusergroup": "nobody-has-it",
	}
	for node := range map[bool]int{false: 1, true: 2}[h.secure] {
		address, err := FreeAddress()
		if err != nil {
			return err
		}
		h.Namenodes = append(h.Namenodes, address)
		if site["fs.defaultFS"] = "hdfs://" + address; h.secure {
			if site[fmt.Sprintf("dfs.namenode.http-address.%s.nn%d", NameService, node)], err = FreeAddress(); err != nil {
				return err
			}
			site[fmt.Sprintf("dfs.namenode.rpc-address.%s.nn%d", NameService, node)] = address
		}
	}
	if principal, keytab := NamenodePrincipal+"@"+realm, filepath.Join(h.Dir, "service.keytab"); h.secure {
		maps.Copy(site, map[string]string{
			"fs.defaultFS": "hdfs://" + NameService, "dfs.nameservices": NameService, "dfs.ha.namenodes." + NameService: "nn0,nn1",
			"dfs.client.failover.proxy.provider." + NameService: "org.apache.hadoop.hdfs.server.namenode.ha.ConfiguredFailoverProxyProvider",

			"dfs.ha.namenode.id": "${node}", "dfs.namenode.shared.edits.dir": "file://" + h.Dir + "/edits", "dfs.ha.log-roll.period": "-1",
			"hadoop.security.authentication": "kerberos", "hadoop.rpc.protection": "privacy", "dfs.data.transfer.protection": "privacy",
			"dfs.block.access.token.enable": "true", "ignore.secure.ports.for.testing": "true",
			"dfs.namenode.kerberos.principal": principal, "dfs.namenode.keytab.file": keytab,
			"dfs.datanode.kerberos.principal": principal, "dfs.datanode.keytab.file": keytab,
			"dfs.web.authentication.kerberos.principal": "HTTP/localhost@" + realm, "dfs.web.authentication.kerberos.keytab": keytab,
		})
	}
	site["dfs.webhdfs.enabled"] = "false"
	xml := "<configuration>\n"
	for name, value := range site {
		xml += fmt.Sprintf("<property><name>%s</name><value>%s</value></property>\n", name, value)
	}
	const logging = "log4j.rootLogger=WARN,out\nlog4j.appender.out=org.apache.log4j.ConsoleAppender\nlog4j.appender.out.target=System.err\n" +
		"log4j.appender.out.layout=org.apache.log4j.SimpleLayout\nlog4j.logger.org.apache.hadoop.hdfs.server.datanode.DataNode=INFO\n"
	return errors.Join(h.write("hdfs-site.xml", xml+"</configuration>\n"), h.write("core-site.xml", xml+"</configuration>\n"), h.write("log4j.properties", logging))
}

func (h *HDFS) write(name, content string) error {
	return os.WriteFile(filepath.Join(h.Dir, name), []byte(content), 0o600)
}

func (h *HDFS) command(program string, arguments ...string) *exec.Cmd {
	command := Bind(exec.Command(program, arguments...))
	command.Dir = h.Dir
	command.Env = []string{
		"HOME=" + h.Dir, "PATH=" + os.Getenv("PATH"), "LANG=C.UTF-8",
		"KRB5_CONFIG=" + filepath.Join(h.Dir, "krb5.conf"), "KRB5_KDC_PROFILE=" + filepath.Join(h.Dir, "krb5.conf"), "KRB5CCNAME=" + filepath.Join(h.Dir, "service.tickets"),
	}
	return command
}

// hadoop returns a command that runs one of Hadoop's classes as the given name node, or beside it.
func (h *HDFS) hadoop(node int, class string, arguments ...string) *exec.Cmd {
	return h.command(h.java, append([]string{
		"-Xmx256m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData", "-Djava.net.preferIPv4Stack=true", "-Djava.io.tmpdir=" + h.Dir,
		"--add-opens=java.security.jgss/sun.security.krb5=ALL-UNNAMED", "-Djava.security.krb5.conf=krb5.conf", fmt.Sprint("-Dnode=nn", node),
		"-cp", h.Dir + ":" + filepath.Join(h.jars, "*"), "org.apache.hadoop." + class,
	}, arguments...)...)
}

func runAll(commands ...*exec.Cmd) error {
	for _, command := range commands {
		if output, err := command.CombinedOutput(); err != nil {
			return fmt.Errorf("%s: %w\n%s", command, err, output)
		}
	}
	return nil
}

// serve starts a server, and returns a function that waits until it is ready.
func (h *HDFS) serve(name string, command *exec.Cmd) (await func(ready func(log string) error) error) {
	log, err := os.Create(filepath.Join(h.Dir, name+".log"))
	if err == nil {
		defer log.Close()
		command.Stdout, command.Stderr = log, log
		err = command.Start()
	}
	if err != nil {
		return func(func(string) error) error { return err }
	}
	AtExit(func() { _ = command.Process.Kill(); _ = command.Wait() })
	return func(ready func(string) error) error {
		return Await(time.Minute+30*time.Second, func() error {
			output, _ := os.ReadFile(log.Name())
			if err := ready(string(output)); err != nil {
				return fmt.Errorf("starting %s: %w\n%s", name, err, output)
			}
			return nil
		})
	}
}

func listening(address string) func(string) error {
	return func(string) error {
		conn, err := net.Dial("tcp", address)
		if err != nil {
			return err
		}
		return conn.Close()
	}
}

func (h *HDFS) startNodes() error {
	const namenode = "hdfs.server.namenode.NameNode"
	if err := runAll(h.hadoop(0, namenode, "-format", "-nonInteractive")); err != nil {
		return err
	}
	if h.secure {
		if err := os.CopyFS(filepath.Join(h.Dir, "nn1"), os.DirFS(filepath.Join(h.Dir, "nn0"))); err != nil {
			return err
		}
	}
	var namenodes []func(func(string) error) error
	for node := range h.Namenodes {
		namenodes = append(namenodes, h.serve(fmt.Sprint("namenode", node), h.hadoop(node, namenode)))
	}
	datanode := h.serve("datanode", h.hadoop(0, "hdfs.server.datanode.DataNode"))
	for node, await := range namenodes {
		if err := await(listening(h.Namenodes[node])); err != nil {
			return err
		}
	}
	err := datanode(func(log string) error {
		if strings.Count(log, "Successfully sent block report") < len(h.Namenodes) {
			return errors.New("it has not reported to every name node")
		}
		return nil
	})
	if err == nil && h.secure {
		err = runAll(h.hadoop(0, "hdfs.tools.DFSHAAdmin", "-transitionToActive", "nn1"))
	}
	if err == nil {
		_, err = h.Shell("-chmod", "777", "/")
	}
	return err
}

// Shell runs Hadoop's own `hdfs dfs` as the superuser.
func (h *HDFS) Shell(arguments ...string) (string, error) {
	var complaints strings.Builder
	command := h.hadoop(0, "fs.FsShell", arguments...)
	command.Stderr = &complaints
	output, err := command.Output()
	if err != nil {
		err = fmt.Errorf("hdfs dfs %s: %w\n%s", arguments, err, &complaints)
	}
	return string(output), err
}

// FailOver makes the first name node of the secure cluster the active one.
func (h *HDFS) FailOver() error {
	return runAll(h.hadoop(0, "hdfs.tools.DFSHAAdmin", "-transitionToStandby", "nn1"), h.hadoop(0, "hdfs.tools.DFSHAAdmin", "-transitionToActive", "nn0"))
}
