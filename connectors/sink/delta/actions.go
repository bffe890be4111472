package delta

import (
	"slices"

	"outflow/internal/fault"
	"outflow/protocol/batch"
)

// action is one line of a log entry.
type action struct {
	CommitInfo *commitInfo `json:"commitInfo,omitempty"`
	Protocol   *protocol   `json:"protocol,omitempty"`
	Metadata   *metadata   `json:"metaData,omitempty"`
	Txn        *txn        `json:"txn,omitempty"`
	Add        *add        `json:"add,omitempty"`
	Remove     *remove     `json:"remove,omitempty"`
}

type commitInfo struct {
	Timestamp     int64             `json:"timestamp"`
	Operation     string            `json:"operation"`
	Parameters    map[string]string `json:"operationParameters"`
	IsBlindAppend bool              `json:"isBlindAppend"`
	EngineInfo    string            `json:"engineInfo"`
	TxnID         string            `json:"txnId"`
}

// UnmarshalJSON reads nothing: other writers may put anything here.
func (*commitInfo) UnmarshalJSON([]byte) error { return nil }

type metadata struct {
	ID               string            `json:"id"`
	Name             string            `json:"name,omitempty"`
	Description      string            `json:"description,omitempty"`
	Format           format            `json:"format"`
	SchemaString     string            `json:"schemaString"`
	PartitionColumns []string          `json:"partitionColumns"`
	Configuration    map[string]string `json:"configuration"`
	CreatedTime      int64             `json:"createdTime"`
}

type format struct {
	Provider string            `json:"provider"`
	Options  map[string]string `json:"options"`
}

type txn struct {
	AppID       string `json:"appId"`
	Version     int64  `json:"version"`
	LastUpdated int64  `json:"lastUpdated"`
}

type add struct {
	Path             string             `json:"path"`
	PartitionValues  map[string]*string `json:"partitionValues"`
	Size             int64              `json:"size"`
	ModificationTime int64              `json:"modificationTime"`
	DataChange       bool               `json:"dataChange"`
	Stats            string             `json:"stats,omitempty"`
	Tags             map[string]string  `json:"tags,omitempty"`
}

type remove struct {
	Path                 string             `json:"path"`
	DeletionTimestamp    int64              `json:"deletionTimestamp"`
	DataChange           bool               `json:"dataChange"`
	ExtendedFileMetadata bool               `json:"extendedFileMetadata"`
	PartitionValues      map[string]*string `json:"partitionValues"`
	Size                 int64              `json:"size"`
}

type protocol struct {
	MinReaderVersion int      `json:"minReaderVersion"`
	MinWriterVersion int      `json:"minWriterVersion"`
	ReaderFeatures   []string `json:"readerFeatures,omitzero"`
	WriterFeatures   []string `json:"writerFeatures,omitzero"`
}

const featureNTZ = "timestampNtz"

// legacyFeatures are those that writer version 2 implies.
var legacyFeatures = []string{"appendOnly", "invariants"}

// raisedFor returns the protocol that a table needs once it has the schema. A protocol is never lowered.
func (p protocol) raisedFor(schema batch.Schema) (next protocol, changed bool) {
	if changed = p.MinWriterVersion == 0; changed {
		p = protocol{MinReaderVersion: 1, MinWriterVersion: 2}
	}
	if !schema.Contains(batch.TimestampNTZ) || slices.Contains(p.ReaderFeatures, featureNTZ) {
		return p, changed
	}
	if p.MinWriterVersion == 2 {
		p.WriterFeatures = legacyFeatures
	}
	return protocol{3, 7, append(slices.Clip(p.ReaderFeatures), featureNTZ), append(slices.Clip(p.WriterFeatures), featureNTZ)}, true
}

// check refuses a table that asks more of its writers than we do.
func (p protocol) check() error {
	if (p.MinReaderVersion != 1 && p.MinReaderVersion != 3) || (p.MinWriterVersion > 2 && p.MinWriterVersion != 7) {
		return unsupported("protocol version %d/%d", p.MinReaderVersion, p.MinWriterVersion)
	}
	for _, feature := range slices.Concat(p.ReaderFeatures, p.WriterFeatures) {
		if feature != featureNTZ && !slices.Contains(legacyFeatures, feature) {
			return unsupported("the feature %s", feature)
		}
	}
	return nil
}

func unsupported(what string, args ...any) error {
	return fault.New(fault.Failed, "the Delta table uses "+what+", which Outflow cannot write to", args...).
		Fix("Choose another place with `as` or `to.path`, or delete that table first.")
}
