package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strconv"

	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"

	"outflow/connectors/storage"
	"outflow/connectors/storage/azure"
	"outflow/connectors/storage/gcs"
	"outflow/connectors/storage/hdfs"
	"outflow/connectors/storage/local"
	"outflow/connectors/storage/s3"
	"outflow/test/testenv"
)

// store is a kind of lake, and the server that stands for it.
type store struct {
	name string
	// start returns the url for relay.yaml, and secrets the settings that follow it.
	start   func() (string, error)
	secrets string
	open    func(*url.URL) (storage.Storage, error)
}

func given(value string) storage.Secret {
	return func(context.Context) (string, error) { return value, nil }
}

var stores = []store{
	{"MinIO", func() (string, error) {
		endpoint, err := testenv.StartMinIO(testenv.AtExit)
		return "s3://lake?endpoint=" + endpoint, err
	}, ", access_key_id: {file: key-id}, secret_access_key: {file: key}", func(at *url.URL) (storage.Storage, error) {
		return s3.Open(at, s3.Settings{AccessKeyID: given(testenv.LakeUser), SecretAccessKey: given(testenv.LakeSecret)})
	}},
	{"Azurite", startAzure, ", account_key: {file: key}", func(at *url.URL) (storage.Storage, error) {
		return azure.Open(at, azure.Settings{AccountKey: given(testenv.LakeSecret)})
	}},
	{"fake-gcs-server", func() (string, error) {
		endpoint, err := testenv.StartFakeGCS()
		return "gs://lake?anonymous=true&endpoint=" + endpoint, err
	}, "", func(at *url.URL) (storage.Storage, error) { return gcs.Open(at, gcs.Settings{}) }},
	{"HDFS", func() (string, error) {
		cluster, err := testenv.StartHDFS(false)
		if err != nil {
			return "", err
		}
		return "hdfs://" + cluster.Namenodes[0] + "/lake?user=outflow", nil
	}, "", func(at *url.URL) (storage.Storage, error) { return hdfs.Open(at, hdfs.Settings{}) }},
}

func startAzure() (string, error) {
	endpoint, err := testenv.StartAzurite()
	key, keyErr := container.NewSharedKeyCredential(testenv.LakeUser, testenv.LakeSecret)
	if err = cmp.Or(err, keyErr); err != nil {
		return "", err
	}
	endpoint += "/" + testenv.LakeUser
	client, err := container.NewClientWithSharedKeyCredential(endpoint+"/lake", key, nil)
	if err == nil {
		_, err = client.Create(context.Background(), nil)
	}
	return "azblob://lake?storage_account=" + testenv.LakeUser + "&endpoint=" + endpoint, err
}

func (b *bench) storeWorks() (works []work) {
	for _, from := range []string{"a local folder", "SFTP"} {
		for _, tree := range []struct {
			name  string
			count int
			size  int64
		}{{"3 small files", 3, 16 << 10}, {"5,000 small files", 5000, 16 << 10}, {"2 files of 256 MiB", 2, 256 << 20}} {
			works = append(works, work{fmt.Sprintf("stores: %s from %s", tree.name, from), func(name string) error {
				return b.rawFiles(name, from == "SFTP", tree.count, tree.size)
			}})
		}
	}
	for _, lake := range stores {
		works = append(works, work{"stores: " + lake.name, func(name string) error {
			defer testenv.StopAll()
			location, err := lake.start()
			if err != nil {
				return err
			}
			return bothSizes(name, 1, func(name string, count int, _ bool) error { return b.throughStore(name, lake, location, count) })
		}})
	}
	return works
}

func (b *bench) rawFiles(name string, overSFTP bool, count int, size int64) error {
	dir, err := b.noiseFiles(count, size)
	if err != nil {
		return err
	}
	connection, from := fmt.Sprintf("url: %q", "file://"+dir), []string{dir}
	if overSFTP {
		server, err := testenv.StartOpenSSH(dir)
		if err != nil {
			return err
		}
		defer server.Stop()
		host, port, _ := net.SplitHostPort(server.Address)
		connection = fmt.Sprintf("url: %q, key: {file: %q}, host_key: %q", server.URL, server.KeyFile, server.HostKeys[0])
		from = []string{":sftp:" + dir, "--sftp-host", host, "--sftp-port", port, "--sftp-user", testenv.ShareUser, "--sftp-key-file", server.KeyFile, "--sftp-shell-type", "none"}
	}
	s, err := b.shareSite(connection)
	if err != nil {
		return err
	}
	defer s.close()
	line := append([]string{testenv.Cached("rclone", "bin", "rclone"), "copy", "-q", "--config", os.DevNull}, append(from, s.peerFolder())...)
	our, their, err := b.alternate(name, s, "raw", "match: '**'", "rclone", line...)
	if err != nil {
		return err
	}
	b.judge(name, "wall / rclone", our.Wall/their.Wall, peerGoal)
	b.judgeMemory(name, s)
	return errors.Join(sameTree(dir, s.rig.Lake("0/files")), sameTree(dir, s.peerFolder()))
}

// throughStore loads a Parquet file into a table in the store, and then, with the relay's own agent, from the store into
// a table on disk. Each is set beside the same copy on disk. The server shares the cores, but its CPU is not counted.
func (b *bench) throughStore(name string, lake store, location string, count int) error {
	s, source, err := b.rowsSite("parquet", count)
	if err != nil {
		return err
	}
	defer s.close()
	if err := s.restartRelay(fmt.Sprintf(`destinations: {lake: {url: "file://lake"}, store: {url: %q%s}}`, location, lake.secrets)); err != nil {
		return err
	}
	last := map[string]string{}
	copying := func(agent, connection, destination, format string) func() (sample, error) {
		return func() (sample, error) {
			s.copies++
			path, match := fmt.Sprint(count, "-", s.copies), "rows.parquet"
			if agent == "relay" {
				match = last["share "+connection] + "/" + match
			}
			last[connection+" "+destination] = path + "/files"
			measured, _, err := s.runJob(fmt.Sprintf("from: {agent: %s, connection: %s}\nto: {destination: %s, path: %s, format: %s}\nfiles: [{as: files, settle: 0s, match: %s}]",
				agent, connection, destination, path, format, match))
			return measured, err
		}
	}
	compare := func(name, what string, remote, disk func() (sample, error)) error {
		medians, err := inTurn(remote, disk)
		if err == nil {
			for i, tool := range []string{"outflow", "outflow " + what} {
				b.figures = append(b.figures, fmt.Sprintf("%s\t%s\t%.3f\t%.2f\t\t%.1f", name, tool, medians[i].Wall, medians[i].CPU, medians[i].output))
			}
			b.judge(name, "wall / "+what, medians[0].Wall/medians[1].Wall, 0)
		}
		return err
	}
	if err := compare(name+", into it", "to disk", copying("site", "share", "store", "delta"), copying("site", "share", "lake", "delta")); err != nil {
		return err
	}
	b.judgeMemory(name+", into it", s)
	written := last["share store"]
	for _, destination := range []string{"store", "lake"} {
		if _, err := copying("site", "share", destination, "raw")(); err != nil {
			return err
		}
	}
	if err := compare(name+", out of it", "from disk", copying("relay", "store", "lake", "delta"), copying("relay", "lake", "lake", "delta")); err != nil {
		return err
	}
	b.judge(name+", out of it", "MiB of the relay with its own agent", s.rig.Relay.PeakMiB(), 0)
	at, _ := url.Parse(location) // the relay has taken it
	opened, err := lake.open(at)
	if err == nil {
		err = download(opened, written+"/", local.New(s.rig.Lake("")))
	}
	for _, table := range []string{written, last["store lake"]} {
		if err == nil {
			_, err = python("readers", "check.py", s.rig.Lake(table), source, strconv.Itoa(count))
		}
	}
	return err
}

// restartRelay gives the relay new settings, which may name the files key-id and key.
func (s *site) restartRelay(settings string) error {
	for name, content := range map[string]string{"relay.yaml": settings, "key-id": testenv.LakeUser, "key": testenv.LakeSecret} {
		if err := os.WriteFile(filepath.Join(s.rig.Relay.Dir, name), []byte(content), 0o600); err != nil {
			return err
		}
	}
	s.rig.Relay.Kill()
	return s.rig.Relay.Start()
}
