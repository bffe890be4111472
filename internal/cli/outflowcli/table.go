package outflowcli

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"outflow/internal/bytesize"
	"outflow/internal/calendar"
	"outflow/internal/cli"
	"outflow/internal/client"
	"outflow/protocol/api"
	"outflow/protocol/spec"
)

// versionTime is how a version's time is shown, so that --at takes it back.
const versionTime = "2006-01-02T15:04:05.000Z07:00"

func tableCommands() *cobra.Command {
	return group("table", "Look after Delta tables", tableHistory(), tableShow(), tableRestore(), tableOptimize(), tableVacuum())
}

// onTable completes a command whose first argument is DESTINATION/PATH.
func onTable(command *cobra.Command, do func(*cobra.Command, *client.Client, spec.To) error) *cobra.Command {
	if command.Args == nil {
		command.Args = cobra.ExactArgs(1)
	}
	return remote(command, func(command *cobra.Command, relay *client.Client, args []string) error {
		var place spec.To
		place.Destination, place.Path, _ = strings.Cut(strings.TrimSuffix(args[0], "/"), "/")
		if err := place.ValidatePlace(); err != nil {
			return err
		}
		return do(command, relay, place)
	})
}

// atMoment gives a command the flags that choose a version.
func atMoment(command *cobra.Command, do func(*cobra.Command, *client.Client, spec.To, api.Moment) error) *cobra.Command {
	version := command.Flags().Uint32("version", 0, "a version, as the history numbers it")
	at := command.Flags().String("at", "", "the version that was the latest at a time, such as 2027-01-31T18:00:00+01:00; without a zone it is UTC")
	command.MarkFlagsMutuallyExclusive("version", "at")
	return onTable(command, func(command *cobra.Command, relay *client.Client, place spec.To) (err error) {
		var moment api.Moment
		if command.Flags().Changed("version") {
			moment.Version = new(int64(*version))
		}
		if moment.At, err = spec.ParseMoment("--at", *at); err != nil {
			return err
		}
		return do(command, relay, place, moment)
	})
}

func tableHistory() *cobra.Command {
	command := &cobra.Command{Use: "history DESTINATION/PATH", Short: "List a table's versions, newest first"}
	limit := command.Flags().Int("limit", 20, "how many to list")
	return atMoment(command, func(command *cobra.Command, relay *client.Client, place spec.To, moment api.Moment) error {
		var before int64
		if moment != (api.Moment{}) {
			shown, err := relay.ShowTable(command.Context(), place, moment)
			if before = shown.Version + 1; err != nil {
				return err
			}
		}
		versions, err := relay.TableHistory(command.Context(), place, before, *limit)
		if err != nil {
			return err
		}
		return cli.Report(command, versions, func(w io.Writer) {
			var rows [][]string
			for _, v := range versions {
				rows = append(rows, []string{fmt.Sprint(v.Version), v.At.Format(versionTime), v.Operation, fmt.Sprintf("+%d -%d", v.FilesAdded, v.FilesRemoved), v.Engine, v.Commit})
			}
			printTable(w, []string{"VERSION", "TIME", "OPERATION", "FILES", "BY", "COMMIT"}, rows)
		})
	})
}

func tableShow() *cobra.Command {
	command := &cobra.Command{Use: "show DESTINATION/PATH", Short: "Show a table's columns and size"}
	return atMoment(command, func(command *cobra.Command, relay *client.Client, place spec.To, moment api.Moment) error {
		shown, err := relay.ShowTable(command.Context(), place, moment)
		if err != nil {
			return err
		}
		return cli.Report(command, shown, func(w io.Writer) { printLakeTable(w, shown) })
	})
}

func printLakeTable(w io.Writer, t api.LakeTable) {
	count := "not in the log"
	if t.Rows != nil {
		count = fmt.Sprint(*t.Rows)
	}
	facts := [][]string{
		{"Source:", cmp.Or(t.Source, "another program")}, {"Rows:", count}, {"Files:", fmt.Sprintf("%d, %s", t.Files, bytesize.Format(t.Bytes))},
		{"Protocol:", strings.Join(append([]string{t.Protocol}, t.Features...), " ")},
	}
	for _, name := range slices.Sorted(maps.Keys(t.Properties)) {
		facts = append(facts, []string{"Property:", name + " = " + t.Properties[name]})
	}
	printTable(w, []string{"Version:", fmt.Sprint(t.Version, ", ", t.At.Format(versionTime))}, facts)
	var columns [][]string
	for _, column := range t.Columns {
		var notes []string
		if slices.Contains(t.PartitionBy, column.Name) {
			notes = append(notes, "partition")
		}
		if column.Original != "" {
			notes = append(notes, "was "+strconv.Quote(column.Original))
		}
		columns = append(columns, []string{column.Name, column.Type, strings.Join(notes, ", ")})
	}
	fmt.Fprintln(w)
	printTable(w, []string{"COLUMN", "TYPE", ""}, columns)
}

func changeTable(command *cobra.Command, relay *client.Client, place spec.To, request any, describe func(api.TableChange) string) error {
	change, err := relay.ChangeTable(command.Context(), place, command.Name(), request)
	if err != nil {
		return err
	}
	return cli.Report(command, change, func(w io.Writer) {
		fmt.Fprintln(w, strings.Join(append([]string{describe(change)}, change.Notes...), " "))
	})
}

func tableRestore() *cobra.Command {
	command := &cobra.Command{
		Use: "restore DESTINATION/PATH", Short: "Make an earlier version the latest, with its cursor",
		Example: "  outflow table restore lake/bronze/sales/orders --version 41",
	}
	return atMoment(command, func(command *cobra.Command, relay *client.Client, place spec.To, moment api.Moment) error {
		return changeTable(command, relay, place, moment, func(c api.TableChange) string {
			return fmt.Sprintf("The table is at version %d: %d files came back, and %d left.", c.Version, c.FilesAdded, c.FilesRemoved)
		})
	})
}

func tableOptimize() *cobra.Command {
	return onTable(&cobra.Command{Use: "optimize DESTINATION/PATH", Short: "Join small files, and rewrite those with deletion vectors"},
		func(command *cobra.Command, relay *client.Client, place spec.To) error {
			return changeTable(command, relay, place, nil, func(c api.TableChange) string {
				if c.FilesRemoved == 0 {
					return fmt.Sprintf("The table is at version %d, and has no files to join.", c.Version)
				}
				return fmt.Sprintf("The table is at version %d: %d files became %d.", c.Version, c.FilesRemoved, c.FilesAdded)
			})
		})
}

func tableVacuum() *cobra.Command {
	var request api.Vacuuming
	command := &cobra.Command{Use: "vacuum DESTINATION/PATH", Short: "Delete the files that no retained version has"}
	retain := command.Flags().String("retain", "", "keep the versions of this long ago, such as 30d or 12h (default: the table's own setting, or 7d)")
	command.Flags().BoolVar(&request.DryRun, "dry-run", false, "only count them")
	return onTable(command, func(command *cobra.Command, relay *client.Client, place spec.To) error {
		if *retain != "" {
			kept, err := calendar.Length("--retain", *retain)
			if err != nil {
				return err
			}
			request.RetainSeconds = new(int64(kept / time.Second))
		}
		return changeTable(command, relay, place, request, func(c api.TableChange) string {
			return fmt.Sprintf("%s %d files, %s.", map[bool]string{true: "Would delete", false: "Deleted"}[request.DryRun], c.FilesRemoved, bytesize.Format(c.BytesRemoved))
		})
	})
}
