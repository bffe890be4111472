package main

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strconv"

	"outflow/connectors/storage"
	"outflow/connectors/storage/local"
	"outflow/test/testenv"
)

// toMinIO has one agent and relay copy a table to the relay's disk and to MinIO in turn. MinIO's own CPU is not counted.
func (b *bench) toMinIO(name string) error {
	const table, mostCPU = "order_lines", 1.3
	stop := func() {}
	defer func() { stop() }()
	endpoint, err := testenv.StartMinIO(func(given func()) { stop = given })
	if err != nil {
		return err
	}
	site, err := b.site(testenv.Postgres)
	if err != nil {
		return err
	}
	defer site.close()
	location := &url.URL{Scheme: "s3", Host: testenv.LakeBucket, RawQuery: "endpoint=" + endpoint}
	var toDisk, toBucket []sample
	for round := range 1 + *runs {
		remote, err := site.copyInto(fmt.Sprintf("url: %q, access_key_id: {file: key-id}, secret_access_key: {file: key}", location), table)
		if err != nil {
			return err
		}
		if toBucket = append(toBucket, remote); round == *runs {
			b.record(name, site, median(toBucket[1:]))
			b.judgeMemory(name, site)
		}
		disk, err := site.copyInto(`url: "file://lake"`, table)
		if err != nil {
			return err
		}
		toDisk = append(toDisk, disk)
	}
	disk := median(toDisk[1:])
	b.figures = append(b.figures, fmt.Sprintf("%s\toutflow to disk\t%.3f\t%.2f\t\t%.1f", name, disk.Wall, disk.CPU, disk.output))
	b.judge(name, "CPU / to disk", median(toBucket[1:]).CPU/disk.CPU, mostCPU)

	// Every value in the bucket is compared with the disk's.
	bucket, err := stores[0].open(location)
	last := fmt.Sprint(site.copies-1, "/", table, "/")
	if err == nil {
		err = download(bucket, last, local.New(site.rig.Lake("")))
	}
	if err == nil {
		_, err = python("readers", "check.py", site.rig.Lake(last), site.rig.Lake(fmt.Sprint(site.copies, "/", table)), strconv.Itoa(*rows))
	}
	return err
}

// copyInto restarts the relay with the settings for its destination "lake", and times a copy there.
func (s *site) copyInto(lake, table string) (sample, error) {
	if err := s.restartRelay("destinations: {lake: {" + lake + "}}"); err != nil {
		return sample{}, err
	}
	if listed := s.rig.Outflow("tables", "site/db", table); listed.Status != 0 { // the agent is back once it has answered
		return sample{}, errors.New(listed.Err)
	}
	return s.copy(table, int64(*rows))
}

func download(from storage.Reader, prefix string, to storage.Storage) error {
	ctx := context.Background()
	for object, err := range from.List(ctx, prefix) {
		if err != nil {
			return err
		}
		r, err := from.Open(ctx, object.Path, 0, -1)
		if err != nil {
			return err
		}
		if err := errors.Join(to.Put(ctx, object.Path, r, false), r.Close()); err != nil {
			return err
		}
	}
	return nil
}
