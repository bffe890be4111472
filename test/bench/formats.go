package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

const (
	tinyRows = 100
	peerGoal = 0.5
	// fixedFields has the widths of formats_peer.py.
	fixedFields = "id 10 order_id 10 part_id 7 supplier_id 6 line_number 2 quantity 6 price 10 discount 5 weight_kg 7 returned 6 " +
		"status 8 ship_date 11 receipt_date 11 ship_mode 8 note 36 updated_at 26"
)

// conversion is a copy of one file that a peer makes too. Formats are given as the ends of file names.
type conversion struct {
	name, from, to string
	peer           string
	// fewer divides the rows of a large input.
	fewer int
}

var conversions = []conversion{
	{"from fixed width", "txt", "", "duckdb", 1},
	{"from a JSON array", "json", "", "duckdb", 1},
	{"from JSON Lines", "jsonl", "", "duckdb", 1},
	{"from XML", "xml", "", "lxml", 10},
	{"from xlsx", "xlsx", "", "fastexcel", 10},
	{"from Avro", "avro", "", "polars", 1},
	{"from Parquet", "parquet", "", "duckdb", 1},
	{"from CSV in gzip", "csv.gz", "", "duckdb", 1},
	{"from CSV in zstd", "csv.zst", "", "duckdb", 1},
	{"from CSV in zip", "zip", "", "duckdb", 1},
	{"to Parquet", "parquet", "parquet", "duckdb", 1},
	{"to CSV", "parquet", "csv", "duckdb", 1},
	{"to CSV in gzip", "parquet", "csv.gz", "duckdb", 1},
	{"to JSON Lines", "parquet", "jsonl", "duckdb", 1},
	{"to Avro", "parquet", "avro", "polars", 1},
}

func (b *bench) formatWorks() (works []work) {
	for _, c := range conversions {
		works = append(works, work{"formats: " + c.name, func(name string) error {
			return bothSizes(name, c.fewer, func(name string, count int, large bool) error { return b.convert(name, c, count, large) })
		}})
	}
	return slices.Concat(works, b.storeWorks(), b.interfaceWorks())
}

// bothSizes runs a work on a tiny input and on a large one, which has a million rows by default.
func bothSizes(name string, fewer int, run func(name string, count int, large bool) error) error {
	for i, count := range []int{tinyRows, *rows / 5 / fewer} {
		if err := run(fmt.Sprintf("%s, %d rows", name, count), count, i > 0); err != nil {
			return err
		}
	}
	return nil
}

// rowsAs returns a folder that holds rows like those of order_lines, as the one file rows.EXTENSION.
func (b *bench) rowsAs(extension string, count int) (string, error) {
	return b.shareFolder(fmt.Sprint("rows-", count, "-", extension), func(dir string) error {
		line := []string{"rows", dir, strconv.Itoa(count)}
		if extension != "parquet" {
			source, err := b.rowsAs("parquet", count)
			if err != nil {
				return err
			}
			line = []string{"make", filepath.Join(source, "rows.parquet"), filepath.Join(dir, "rows."+extension)}
		}
		_, err := python("readers", "formats_data.py", line...)
		return err
	})
}

// rowsSite returns a site whose share is the folder of rowsAs.
func (b *bench) rowsSite(extension string, count int) (s *site, dir string, err error) {
	if dir, err = b.rowsAs(extension, count); err == nil {
		s, err = b.shareSite(fmt.Sprintf("url: %q", "file://"+dir))
	}
	return s, dir, err
}

// entry returns the settings that read the conversion's file with the types of order_lines.
func (c conversion) entry() string {
	var columns, fields []string
	for words := range slices.Chunk(strings.Fields(fixedFields), 2) {
		columns = append(columns, fmt.Sprintf("%s: {type: %q}", words[0], orderLineTypes[words[0]]))
		fields = append(fields, fmt.Sprintf("{name: %s, width: %s}", words[0], words[1]))
	}
	entry := "match: rows." + c.from
	if c.from != "parquet" && c.from != "avro" {
		entry += ", columns: {" + strings.Join(columns, ", ") + "}"
	}
	if c.from == "txt" {
		entry += ", read: {fields: [" + strings.Join(fields, ", ") + "]}"
	}
	return entry
}

// convert lands a file in a Delta table, or in a folder of the format that it goes to, which a peer writes as one file.
func (b *bench) convert(name string, c conversion, count int, large bool) error {
	s, dir, err := b.rowsSite(c.from, count)
	if err != nil {
		return err
	}
	defer s.close()
	format, environment := strings.Replace(cmp.Or(c.to, "delta"), ".gz", ", compression: gzip", 1), "frames"
	if c.peer == "duckdb" {
		environment = "readers"
	}
	medians, err := inTurn(func() (our sample, err error) {
		if err = cmp.Or(os.RemoveAll(s.rig.Lake("0")), syncDisks()); err == nil {
			our, _, err = s.copyFiles(format, c.entry())
		}
		our.output = folderMiB(s.rig.Lake("0"))
		return our, err
	}, func() (their sample, err error) {
		if err := cmp.Or(os.RemoveAll(s.peerFolder()), os.Mkdir(s.peerFolder(), 0o755)); err != nil {
			return their, err
		}
		target := filepath.Join(s.peerFolder(), "rows."+cmp.Or(c.to, "parquet"))
		output, err := python(environment, "formats_peer.py", c.peer, filepath.Join(dir, "rows."+c.from), target, strconv.Itoa(count))
		their.output = folderMiB(target)
		return their, cmp.Or(err, json.Unmarshal(output, &their), os.RemoveAll(s.peerFolder()))
	})
	if err != nil {
		return err
	}
	our, their := medians[0], medians[1]
	b.record(name, s, our)
	b.figures = append(b.figures, fmt.Sprintf("%s\t%s\t%.3f\t%.2f\t%.0f\t%.1f", name, c.peer, their.Wall, their.CPU, their.Peak, their.output))
	if large {
		b.judge(name, "wall / "+c.peer, our.Wall/their.Wall, peerGoal)
		b.judgeMemory(name, s)
	}
	source, err := b.rowsAs("parquet", count)
	if err != nil || c.to == "" {
		return cmp.Or(err, s.check("files", source, count))
	}
	_, err = python("readers", "formats_data.py", "check", filepath.Join(source, "rows.parquet"), s.rig.Lake("0/files"), "*."+c.to)
	return err
}

// inTurn returns the median of each copy. They alternate, and the first round warms the caches.
func inTurn(copies ...func() (sample, error)) (medians []sample, err error) {
	samples := make([][]sample, len(copies))
	for range 1 + *runs {
		for i, run := range copies {
			measured, err := run()
			if samples[i] = append(samples[i], measured); err != nil {
				return nil, err
			}
		}
	}
	for _, taken := range samples {
		medians = append(medians, median(taken[1:]))
	}
	return medians, nil
}

func folderMiB(dir string) (size float64) {
	_ = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error { // what is missing has no size
		if info, err := os.Stat(path); err == nil && !info.IsDir() {
			size += float64(info.Size()) / mib
		}
		return nil
	})
	return size
}
