package e2e

import (
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"outflow/protocol/api"
	"outflow/test/rig"
	"outflow/test/testenv"
)

// runsOf returns a definition's runs, oldest first.
func (s *site) runsOf(name string) []api.Run {
	s.Helper()
	runs := slices.DeleteFunc(reported[[]api.Run](s, "runs list -n 1000"), func(run api.Run) bool { return run.Name != name })
	slices.Reverse(runs)
	return runs
}

// awaitRuns waits until a definition has had so many runs, which must all succeed.
func (s *site) awaitRuns(name string, count int) (runs []api.Run) {
	s.Helper()
	s.must(testenv.Await(90*time.Second, func() error {
		if runs = s.runsOf(name); len(runs) < count || slices.ContainsFunc(runs, func(run api.Run) bool { return !run.Status.Ended() }) {
			return fmt.Errorf("%s has had %d of %d runs: %s", name, len(runs), count, s.Outflow("triggers", "list").Out)
		}
		return nil
	}))
	for _, run := range runs {
		s.green(run)
	}
	if len(runs) != count {
		s.Fatalf("%s has had %d runs, want %d", name, len(runs), count)
	}
	return runs
}

func (s *site) awaitTrigger(name, what string, reached func(api.Trigger) bool) {
	s.Helper()
	s.must(testenv.Await(time.Minute, func() error {
		if trigger := reported[[]api.Trigger](s, "triggers list "+name)[0]; !reached(trigger) {
			return fmt.Errorf("the trigger is not %s: %+v", what, trigger)
		}
		return nil
	}))
}

const inWindow = `write: append, where: [{column: at, op: ">=", value: "${{ params.window_start }}"}, {column: at, op: "<", value: "${{ params.window_end }}"}]`

func TestNoFiringIsLostOrDoubledWhenTheRelayIsKilled(t *testing.T) {
	const windows, files = 24, 8
	s, drop := newSite(t, testenv.Postgres), t.TempDir()
	s.must(s.agent.Configure(s.settings("", "") + fmt.Sprintf("  drop: {url: %q}\n", "file://"+drop)))
	s.db.Do(fmt.Sprintf(`CREATE TABLE events AS SELECT n AS id, timestamptz '2021-10-30 22:00Z' + n * interval '20 min' AS at FROM generate_series(-3, %d) n;
		CREATE TABLE one AS SELECT 1 AS id`, 3*windows+3))
	s.save(`kind: copy
name: hourly
parameters: {window_start: {type: time}, window_end: {type: time}}
triggers: [{window: 1h, start: 2021-10-31, end: "2021-10-31T23:00", zone: Europe/Paris, concurrency: 2}]
to: {destination: lake}
tables: [{name: events, as: events, select: [id], `+inWindow+`}]
`+fromDB, fmt.Sprintf(`kind: pipeline
name: ticks
parameters: {at: {type: integer}}
triggers: [{every: 1s, missed: all, overlap: allow, with: {at: "${{ trigger.time.Unix() }}"}}]
steps:
  - name: tick
    copy: {%s, to: {destination: lake}, tables: [{name: one, as: ticks, write: append, add_columns: {at: "at ${{ params.at }}"}}]}
`, fromDB), `kind: copy
name: deliveries
triggers: [{file: {from: {agent: plant, connection: drop}, match: "*.csv", settle: 200ms, poll: 100ms, max_files: 1}}]
from: {agent: plant, connection: drop}
to: {destination: lake}
files: [{match: "${{ exactly(trigger.paths[0]) }}", as: deliveries, write: append, settle: 0s}]
`)
	applied := time.Now()

	var wantEvents, wantTicks, wantFiles []string
	random := rand.New(rand.NewPCG(8, 8))
	for i := range files {
		s.must(os.WriteFile(filepath.Join(drop, fmt.Sprint(i, ".csv")), fmt.Appendf(nil, "name\nf%d\n", i), 0o600))
		wantFiles = append(wantFiles, fmt.Sprint("f", i))
		fired := strings.Count(s.Relay.Log(), "trigger fired")
		testenv.Eventually(t, "a firing", func() bool { return strings.Count(s.Relay.Log(), "trigger fired") > fired })
		time.Sleep(time.Duration(random.IntN(1<<i*4)) * time.Millisecond) // chooses the moment of the crash
		s.Relay.Kill()
		s.must(s.Relay.Start())
	}
	for i := range 3 * windows {
		wantEvents = append(wantEvents, fmt.Sprint(i))
	}
	restarted := time.Now()
	s.awaitTrigger("ticks", "up to date", func(trigger api.Trigger) bool { return trigger.Next.After(restarted) })
	s.exits(0, "pause ticks")
	ticks := len(s.awaitRuns("ticks", len(s.runsOf("ticks"))))
	first, _ := strconv.ParseInt(strings.TrimPrefix(slices.Min(s.lines("ticks")), "1|at "), 10, 64)
	if first > applied.Unix()+1 || first+int64(ticks) <= restarted.Unix() {
		t.Fatalf("%d ticks from %d do not cover %s to %s", ticks, first, applied, restarted)
	}
	for i := range int64(ticks) {
		wantTicks = append(wantTicks, fmt.Sprint("1|at ", first+i))
	}
	s.awaitRuns("hourly", windows)
	s.awaitRuns("deliveries", files)
	s.expect("events", wantEvents...)
	s.expect("ticks", wantTicks...)
	s.expect("deliveries", wantFiles...)
	s.exits(0, "triggers list", "finished", "24 succeeded", "file plant/drop *.csv")
	s.exits(0, "triggers windows hourly -n 30", "2021-10-31T02:00:00+02:00  2021-10-31T02:00:00+01:00  succeeded")
}

func TestFailedWindowIsTakenUpWithoutDoublingWhatItCommitted(t *testing.T) {
	s := newSite(t, testenv.Postgres)
	s.db.Do(`CREATE TABLE a AS SELECT n AS id, timestamptz '2021-01-01 12:00Z' + n * interval '1 day' AS at FROM generate_series(0, 1) n;
		CREATE TABLE b AS SELECT id, 'NaN'::numeric(5, 0) AS amount, at FROM a`)
	s.save(`kind: copy
name: daily
parameters: {window_start: {type: time}, window_end: {type: time}}
triggers: [{window: 1d, start: 2021-01-01, end: 2021-01-03, retries: 1, retry_interval: 0s, after_previous: true}]
to: {destination: lake}
tables: [{name: a, as: a, select: [id], ` + inWindow + `}, {name: b, as: b, select: [id, amount], ` + inWindow + `}]
` + fromDB)
	s.awaitTrigger("daily", "held up", func(trigger api.Trigger) bool { return trigger.Windows[api.Failed] == 1 })
	s.exits(0, "triggers list daily", "waiting for the window from 2021-01-01T00:00:00Z (failed) to succeed")
	if failed := reported[[]api.Window](s, "triggers windows daily --status failed"); len(failed) != 1 || failed[0].Tries != 2 || !strings.Contains(failed[0].Error, "amount") {
		t.Fatalf("%+v", failed)
	}
	s.exits(2, "validate -f "+s.folder("a.yaml", "kind: pipeline\nname: a\nparameters: {day: x}\nsteps: [{name: a, copy: daily}]\n"+
		`triggers: [{window: 1d, start: 2021-01-01, with: {day: "${{ trigger.windowStart }}"}}]`), "`window_start`")
	s.exits(2, "triggers rerun daily", "--failed")
	s.exits(2, "triggers windows daly", "daily")
	s.db.Do("UPDATE b SET amount = 5")
	s.exits(0, "triggers rerun daily --failed", "Queued 1 window.")
	s.awaitTrigger("daily", "finished", func(trigger api.Trigger) bool { return trigger.Status == "finished" })
	s.expect("a", "0", "1")
	s.expect("b", "0|5", "1|5")
}

func TestRunDoesNotStartItselfByWhatItWrites(t *testing.T) {
	s := newLoneRelay(t, "destinations: {lake: {url: 'file://lake'}}")
	s.save(`kind: copy
name: tidy
from: {agent: relay, connection: lake}
to: {destination: lake, path: out, format: csv}
files: [{match: "**/*.csv", as: all, settle: 0s}]
`, `kind: pipeline
name: watch
triggers: [{file: {from: {agent: relay, connection: lake}, match: "**/*.csv", settle: 100ms, poll: 100ms}}]
steps: [{name: tidy, copy: tidy}]
`, `kind: copy
name: witness
triggers: [{file: {from: {agent: relay, connection: lake}, match: "**/*.csv", exclude: ["*.csv"], settle: 1s, poll: 100ms}}]
from: {agent: relay, connection: lake}
to: {destination: lake, path: seen}
files: [{match: a.csv, settle: 0s}]
`)
	s.must(os.MkdirAll(s.Lake(""), 0o700))
	s.must(os.WriteFile(s.Lake("a.csv"), []byte("name\na\n"), 0o600))
	s.awaitRuns("witness", 1) // by now the output has long settled
	s.awaitTrigger("watch", "at rest", func(trigger api.Trigger) bool { return trigger.PendingFiles == 0 })
	s.awaitRuns("watch", 1)
}

func TestFileTriggerSaysWhyItCannotWatch(t *testing.T) {
	s := newFolderSite(t)
	s.put("private/a.csv", "name\na\n")
	s.configure("allow: [public]", "")
	s.save("kind: copy\nname: job\ntriggers: [{file: {" + fromDB + ", match: private/*.csv, settle: 0s}}]\nto: {destination: lake}\nfiles: [{match: private}]\n" + fromDB)
	s.awaitTrigger("job", "refused", func(trigger api.Trigger) bool { return strings.Contains(trigger.Error, "`allow`") })
	s.configure("", "")
	s.awaitRuns("job", 1)
	s.configure("allow: [public]", "") // the session that is kept open does not keep the old rules
	s.awaitTrigger("job", "refused", func(trigger api.Trigger) bool { return trigger.Status == "failing" })
}

func TestFileTriggerWatchesRealServers(t *testing.T) {
	onEachFileServer(t, func(s *shareSite, _ *testenv.FileServer, _ *rig.Proxy) {
		s.put("in/a.csv", "name\na\n")
		s.save("kind: copy\nname: job\ntriggers: [{file: {" + fromDB + ", match: in, settle: 100ms, poll: 100ms}}]\n" +
			"to: {destination: lake}\nfiles: [{match: in, as: t, mode: incremental}]\n" + fromDB)
		s.awaitRuns("job", 1)
		s.agent.Kill()
		s.put("in/b.csv", "name\nb\n")
		s.must(s.agent.Start())
		s.awaitRuns("job", 2)
		s.expect("t", "a", "b")
	})
}

func TestSilentShareHoldsUpNoOtherTrigger(t *testing.T) {
	s := newFolderSite(t)
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	s.must(err)
	defer silent.Close()
	s.must(os.WriteFile(filepath.Join(s.agent.Dir, "password"), []byte("x"), 0o600))
	s.must(s.agent.Configure(fmt.Sprintf("connections:\n  db: {%s}\n  silent: {url: 'smb://u@%s/share', password: {file: password}}", s.connection, silent.Addr())))
	const job, stuck = "\nto: {destination: lake}\nfiles: [{match: a.csv}]\n" + fromDB, "{file: {from: {agent: plant, connection: silent}, match: a}}, "
	s.save("kind: copy\nname: stuck\ntriggers: [" + strings.Repeat(stuck, 4) + "]" + job)
	connection, err := silent.Accept()
	s.must(err)
	defer connection.Close()
	s.put("a.csv", "name\na\n")
	s.save("kind: copy\nname: job\ntriggers: [{file: {" + fromDB + ", match: a.csv, settle: 0s}}]" + job)
	s.awaitRuns("job", 1)
	if waiting := reported[[]api.Trigger](s.site, "triggers list stuck"); slices.ContainsFunc(waiting, func(trigger api.Trigger) bool { return trigger.Error != "" }) {
		t.Fatalf("the run came only after the silent share had been given up: %+v", waiting)
	}
}

func TestMinIOsNotificationsStartRuns(t *testing.T) {
	const token = "a-token-of-enough-length"
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	t.Setenv("AWS_ACCESS_KEY_ID", testenv.LakeUser)
	t.Setenv("AWS_SECRET_ACCESS_KEY", testenv.LakeSecret)
	t.Setenv("INBOX_TOKEN", token)
	s := &site{T: t}
	var err error
	s.Rig, err = rig.New(t.TempDir(), programs(t))
	s.must(err)
	t.Cleanup(s.Close)
	hook := "http://" + s.API + "/v1/notifications/inbox"
	endpoint, err := testenv.StartMinIO(t.Cleanup, "MINIO_NOTIFY_WEBHOOK_ENABLE_RELAY=on", "MINIO_NOTIFY_WEBHOOK_ENDPOINT_RELAY="+hook,
		"MINIO_NOTIFY_WEBHOOK_AUTH_TOKEN_RELAY="+token, "MINIO_API_SYNC_EVENTS=on")
	s.must(err)
	s.must(os.WriteFile(filepath.Join(s.Relay.Dir, "relay.yaml"), fmt.Appendf(nil,
		"sources: {inbox: {url: 's3://%s/drop?endpoint=%s'}}\nnotifications: {inbox: {token: {env: INBOX_TOKEN}}}", testenv.LakeBucket, endpoint), 0o600))
	s.must(s.Start(s.Listen))

	minio, bucket := s3.New(s3.Options{
		Region: "us-east-1", BaseEndpoint: &endpoint, UsePathStyle: true,
		Credentials: credentials.NewStaticCredentialsProvider(testenv.LakeUser, testenv.LakeSecret, ""),
	}), aws.String(testenv.LakeBucket)
	put := func(key string) {
		_, err := minio.PutObject(t.Context(), &s3.PutObjectInput{Bucket: bucket, Key: &key, Body: strings.NewReader("name\n" + key + "\n")})
		s.must(err)
	}
	_, err = minio.PutBucketNotificationConfiguration(t.Context(), &s3.PutBucketNotificationConfigurationInput{Bucket: bucket,
		NotificationConfiguration: &types.NotificationConfiguration{QueueConfigurations: []types.QueueConfiguration{{
			QueueArn: aws.String("arn:minio:sqs::RELAY:webhook"), Events: []types.Event{"s3:ObjectCreated:*", "s3:ObjectRemoved:*"},
		}}}})
	s.must(err)
	put("drop/first.csv")
	s.save(`kind: copy
name: inbox
triggers: [{file: {from: {agent: relay, connection: inbox}, match: "**/*.csv", events: [created, deleted], settle: 100ms}}]
from: {agent: relay, connection: inbox}
to: {destination: lake}
files: [{match: "**/*.csv", as: t, settle: 0s, add_columns: {by: "${{ trigger.files[0].event }} ${{ trigger.paths[0] }}"}}]
`)
	s.awaitRuns("inbox", 1) // from the first listing; the next is ten minutes away
	put("drop/2027/café 1+1.csv")
	s.awaitRuns("inbox", 2)
	_, err = minio.DeleteObject(t.Context(), &s3.DeleteObjectInput{Bucket: bucket, Key: aws.String("drop/first.csv")})
	s.must(err)
	s.awaitRuns("inbox", 3)
	s.expect("t", "drop/2027/café 1+1.csv|deleted first.csv")

	for address, method := range map[string]string{hook + "?token=wrong": http.MethodPost, "http://" + s.API + "/v1/runs": http.MethodGet} {
		request, _ := http.NewRequest(method, address, strings.NewReader("{}"))
		if method == http.MethodGet {
			request.Header.Set("Authorization", "Bearer "+token)
		}
		response, err := http.DefaultClient.Do(request)
		s.must(err)
		if _ = response.Body.Close(); response.StatusCode != http.StatusUnauthorized {
			t.Errorf("%s answers %s", address, response.Status)
		}
	}
	if strings.Contains(s.Relay.Log(), token) {
		t.Error("the token is in the log")
	}
}
