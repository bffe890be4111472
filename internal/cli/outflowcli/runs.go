package outflowcli

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"outflow/internal/bytesize"
	"outflow/internal/cli"
	"outflow/internal/client"
	"outflow/protocol/api"
)

var completeRuns = completeFirst(func(command *cobra.Command, relay *client.Client) (ids []string) {
	runs, _ := relay.Runs(command.Context(), api.RunFilter{Limit: 50})
	for _, run := range runs {
		ids = append(ids, run.ID+"\t"+string(run.Status))
	}
	return ids
})

func runsShow() *cobra.Command {
	var wait bool
	command := remote(&cobra.Command{Use: "show ID", Short: "Show a run and its tables or steps", Args: cobra.ExactArgs(1), ValidArgsFunction: completeRuns},
		func(command *cobra.Command, relay *client.Client, args []string) error {
			run, err := relay.Run(command.Context(), args[0], 0)
			if err != nil {
				return err
			}
			if wait {
				return finish(command, relay, run)
			}
			return cli.Report(command, run, func(w io.Writer) {
				if printRun(w, run); run.Error != "" && len(run.Tables) == 0 && !slices.ContainsFunc(run.Steps, func(s api.Step) bool { return s.Error != "" }) {
					fmt.Fprintln(w, cli.Printable(run.Error, true))
				}
			})
		})
	command.Flags().BoolVar(&wait, "wait", false, "follow the run to its end, and exit as `outflow run` would")
	return command
}

func runsCancel() *cobra.Command {
	return remote(&cobra.Command{Use: "cancel ID", Short: "Cancel a run; tables that are committed stand", Args: cobra.ExactArgs(1), ValidArgsFunction: completeRuns},
		func(command *cobra.Command, relay *client.Client, args []string) error {
			run, err := relay.Cancel(command.Context(), args[0])
			if err != nil {
				return err
			}
			return cli.Report(command, run, func(w io.Writer) { printRun(w, run) })
		})
}

func duration(run api.Run) string {
	if run.EndedAt == nil {
		return time.Since(run.CreatedAt).Round(time.Second).String()
	}
	return run.EndedAt.Sub(run.CreatedAt).Round(time.Millisecond).String()
}

func printRun(w io.Writer, run api.Run) {
	if printVerification(w, run) {
		return
	}
	printSteps(w, run)
	destination, _, _ := strings.Cut(run.To, "/")
	var rows [][]string
	for _, table := range run.Tables {
		count := table.RowsWritten
		if table.Status == api.Running {
			count = table.RowsRead
		}
		rows = append(rows, []string{table.Name, string(table.Status), humanize.Comma(count), bytesize.Format(table.BytesSent), destination + "/" + table.Path})
	}
	if len(rows) > 0 {
		printTable(w, []string{"TABLE", "STATUS", "ROWS", "SENT", "LANDS IN"}, rows)
	}
	for _, remark := range runRemarks(run.Tables) {
		fmt.Fprintln(w, cli.Printable(remark, true))
	}
	if i := slices.IndexFunc(run.Tables, func(t api.Table) bool { return t.LogRetained > 0 }); i >= 0 {
		fmt.Fprintf(w, "The source keeps %s of log for the feed %s.\n", bytesize.Format(run.Tables[i].LogRetained), cli.Printable(run.Tables[i].Feed, false))
	}
	if run.WaitingFor != "" {
		fmt.Fprintf(w, "Run %s is %s, waiting for %s\n", run.ID, run.Status, cli.Printable(run.WaitingFor, false))
	} else {
		fmt.Fprintf(w, "Run %s: %s, %s\n", run.ID, run.Status, duration(run))
	}
}

func tableRemarks(table api.Table) []string {
	remarks := table.Notes
	for _, counted := range []struct {
		count int64
		what  string
	}{
		{table.FilesRead, "Files copied"},
		{table.FilesUnchanged, "Files unchanged"},
		{table.ValuesUnfit, "Values that did not fit their type"},
		{table.RowsRejected, "Rows rejected"},
		{table.ValuesCut, "Timestamps cut to microseconds (`type: text` keeps all digits)"},
	} {
		if counted.count > 0 {
			remarks = append(remarks, counted.what+": "+humanize.Comma(counted.count)+".")
		}
	}
	if table.WaitingFor != "" {
		remarks = append(remarks, "waiting: "+table.WaitingFor)
	}
	return remarks
}

// runRemarks gives an error that several tables share only once, since its remedy can run to many lines.
func runRemarks(tables []api.Table) (remarks []string) {
	failed := map[string][]string{}
	for _, table := range tables {
		failed[table.Error] = append(failed[table.Error], table.Name)
	}
	for _, table := range tables {
		for _, remark := range tableRemarks(table) {
			remarks = append(remarks, table.Name+": "+remark)
		}
		if names := failed[table.Error]; table.Error != "" && names != nil {
			remarks = append(remarks, table.Name+": "+table.Error)
			if len(names) > 1 {
				remarks = append(remarks, "The same goes for "+strings.Join(names[1:], ", ")+".")
			}
			delete(failed, table.Error)
		}
	}
	return remarks
}
