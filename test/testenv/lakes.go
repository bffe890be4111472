package testenv

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"time"
)

// What the object stores below accept. LakeUser is MinIO's access key and Azurite's account.
const (
	LakeUser   = "outflowtest"
	LakeSecret = "a2V5IG9mIHRoZSB0ZXN0IGxha2Vz"
	// LakeBucket exists in MinIO and fake-gcs-server. Azurite starts without containers.
	LakeBucket = "lake"
)

// Each of these returns the URL of the package's server.
var (
	SharedMinIO   = Shared(func() (string, error) { return StartMinIO(AtExit) })
	SharedAzurite = Shared(StartAzurite)
	SharedFakeGCS = Shared(StartFakeGCS)
)

// StartAzurite returns the URL of a new server, which runs until StopAll.
func StartAzurite() (string, error) {
	return startLake(AtExit, "", "Azurite", Cached("azurite", "node_modules", ".bin", "azurite-blob"), "/", func(host, port, _ string) []string {
		return []string{"--blobHost", host, "--blobPort", port, "--silent", "--inMemoryPersistence", "--disableTelemetry", "--skipApiVersionCheck"}
	})
}

// StartFakeGCS returns the URL of a new server, which runs until StopAll.
func StartFakeGCS() (string, error) {
	return startLake(AtExit, "", "fake-gcs-server", Cached("fake-gcs", "bin", "fake-gcs-server"), "/", func(host, port, data string) []string {
		return []string{"-host", host, "-port", port, "-scheme", "http", "-backend", "memory", "-data", data, "-log-level", "error", "-external-url", "http://" + net.JoinHostPort(host, port)}
	})
}

// StartMinIO returns the URL of a new server, and gives atEnd the function that stops it. Settings are added to its environment.
func StartMinIO(atEnd func(stop func()), settings ...string) (string, error) {
	return StartMinIOUnder("", atEnd, settings...)
}

// StartMinIOUnder is StartMinIO with the server's folder inside parent.
func StartMinIOUnder(parent string, atEnd func(stop func()), settings ...string) (string, error) {
	return startLake(atEnd, parent, "MinIO", Cached("minio", "bin", "minio"), "/minio/health/cluster", func(host, port, data string) []string {
		return []string{"server", "--quiet", "--address", net.JoinHostPort(host, port), data}
	}, settings...)
}

// startLake starts a server on a folder that holds an empty LakeBucket, and waits until it answers at health.
func startLake(atEnd func(func()), parent, name, program, health string, arguments func(host, port, data string) []string, settings ...string) (string, error) {
	program, err := find(name, program)
	if err != nil {
		return "", err
	}
	address, err := FreeAddress()
	if err != nil {
		return "", err
	}
	dir, err := os.MkdirTemp(parent, "outflow-lake")
	if err != nil {
		return "", err
	}
	data := filepath.Join(dir, "data")
	if err := os.MkdirAll(filepath.Join(data, LakeBucket), 0o700); err != nil {
		return "", err
	}
	log, err := os.Create(filepath.Join(dir, "server.log"))
	if err != nil {
		return "", err
	}
	defer log.Close()
	host, port, _ := net.SplitHostPort(address)
	command := Bind(exec.Command(program, arguments(host, port, data)...))
	command.Dir, command.Stdout, command.Stderr = dir, log, log
	command.Env = []string{
		"HOME=" + dir, "PATH=" + os.Getenv("PATH"), "AZURITE_ACCOUNTS=" + LakeUser + ":" + LakeSecret,
		"MINIO_ROOT_USER=" + LakeUser, "MINIO_ROOT_PASSWORD=" + LakeSecret, "MINIO_CI_CD=on",
		"MINIO_UPDATE=off", "MINIO_CALLHOME_ENABLE=off", "MINIO_BROWSER=off", "CHECKPOINT_DISABLE=1", "AWS_EC2_METADATA_DISABLED=true",
	}
	command.Env = append(command.Env, settings...)
	if err := command.Start(); err != nil {
		return "", err
	}
	atEnd(func() {
		_ = command.Process.Kill()
		_ = command.Wait()
		_ = os.RemoveAll(dir)
	})
	err = Await(2*time.Minute, func() error {
		response, err := http.Get("http://" + address + health)
		if err != nil {
			return err
		}
		if _ = response.Body.Close(); response.StatusCode >= http.StatusInternalServerError {
			return fmt.Errorf("it answers %s", response.Status)
		}
		return nil
	})
	if err != nil {
		output, _ := os.ReadFile(log.Name())
		return "", fmt.Errorf("starting %s: %w\n%s", name, err, output)
	}
	return "http://" + address, nil
}
