package delta

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"

	"outflow/connectors/format/parquetfile"
	"outflow/connectors/format/record"
	"outflow/protocol/batch"
	"outflow/protocol/part"
)

func eachRow(data []byte, wanted func(string) bool, take func(*action) error) error {
	reader, source, err := parquetfile.Open(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return err
	}
	for {
		values, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		var a action
		for i, column := range source.Columns {
			if values[i].Kind != record.Null && wanted(column.Name) {
				text, _ := json.Marshal(map[string]any{column.Name: plainValue(&values[i], column.Type)}) // it has only what encodes
				if err := json.Unmarshal(text, &a); err != nil {
					return err
				}
			}
		}
		if err := take(&a); err != nil {
			return err
		}
	}
}

// plainValue returns a cell as a log entry's JSON has it.
func plainValue(v *record.Value, t batch.Type) any {
	members := map[string]any{}
	switch {
	case v.Kind == record.Null:
		return nil
	case t.Kind == batch.Boolean:
		return v.Number != 0
	case t.Integer():
		return v.Number
	case t.Kind == batch.List:
		elements := make([]any, len(v.Members))
		for i := range elements {
			elements[i] = plainValue(&v.Members[i], t.Fields[0].Type)
		}
		return elements
	case t.Kind == batch.Map:
		for pair := range slices.Chunk(v.Members, 2) {
			members[string(pair[0].Text)] = plainValue(&pair[len(pair)-1], t.Fields[1].Type)
		}
	case t.Kind == batch.Struct:
		for i, field := range t.Fields {
			members[field.Name] = plainValue(&v.Members[i], field.Type)
		}
	default:
		return string(v.Text)
	}
	return members
}

// actionRows encodes actions. Its first error sticks.
type actionRows struct {
	batch   batch.Batch
	encoder *part.Encoder
	err     error
}

func newActionRows() *actionRows {
	schema := checkpointSchema()
	return &actionRows{batch: batch.Batch{Columns: batch.NewColumns(schema)}, encoder: part.NewEncoder(schema, true)}
}

func (r *actionRows) add(a action) {
	const pageRows = 1024
	text, _ := json.Marshal(a) // an action always encodes
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	var row map[string]any
	r.err = cmp.Or(r.err, decoder.Decode(&row))
	for i, field := range checkpointSchema() {
		appendPlain(&r.batch.Columns[i], row[field.Name])
	}
	if r.batch.Rows++; r.batch.Rows == pageRows {
		r.flush()
	}
}

func (r *actionRows) flush() {
	if r.batch.Rows > 0 {
		r.err = cmp.Or(r.err, r.encoder.Write(&r.batch))
	}
	batch.Clear(r.batch.Columns)
	r.batch.Rows = 0
}

func (r *actionRows) finish() (*part.Part, error) {
	if r.flush(); r.err != nil {
		return nil, r.err
	}
	return r.encoder.Finish()
}

// appendPlain is the reverse of plainValue.
func appendPlain(c *batch.Column, value any) {
	switch value := value.(type) {
	case nil:
		c.AppendNull()
	case []any:
		for _, element := range value {
			appendPlain(&c.Children[0], element)
		}
		c.AppendNumber(int64(len(value)))
	case map[string]any:
		if c.Type.Kind == batch.Struct {
			for i, field := range c.Type.Fields {
				appendPlain(&c.Children[i], value[field.Name])
			}
			c.AppendStruct()
			return
		}
		for key, member := range value {
			appendPlain(&c.Children[0], key)
			appendPlain(&c.Children[1], member)
		}
		c.AppendNumber(int64(len(value)))
	default:
		if c.AppendParsed(fmt.Append(nil, value)) != nil {
			c.AppendNull()
		}
	}
}

var checkpointSchema = sync.OnceValue(func() batch.Schema {
	text, long, integer, flag := batch.Of(batch.Text), batch.Of(batch.Int64), batch.Of(batch.Int32), batch.Of(batch.Boolean)
	texts, pairs := batch.ListOf(text), batch.MapOf(text, text)
	group := func(names string, types ...batch.Type) batch.Type {
		t := batch.Of(batch.Struct)
		for i, name := range strings.Fields(names) {
			t.Fields = append(t.Fields, batch.Field{Name: name, Type: types[i]})
		}
		return t
	}
	vector := group("storageType pathOrInlineDv offset sizeInBytes cardinality", text, text, integer, integer, long)
	return group("txn add remove metaData protocol domainMetadata",
		group("appId version lastUpdated", text, long, long),
		group("path partitionValues size modificationTime dataChange stats tags deletionVector", text, pairs, long, long, flag, text, pairs, vector),
		group("path deletionTimestamp dataChange extendedFileMetadata partitionValues size deletionVector", text, long, flag, flag, pairs, long, vector),
		group("id name description format schemaString partitionColumns configuration createdTime", text, text, text, group("provider options", text, pairs), text, texts, pairs, long),
		group("minReaderVersion minWriterVersion readerFeatures writerFeatures", integer, integer, texts, texts),
		group("domain configuration removed", text, text, flag),
	).Fields
})
