package files

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"slices"
	"sort"

	"outflow/connectors/storage"
	"outflow/internal/fault"
)

// key stands for a path, so that a ledger's size does not depend on how long paths are.
type key [16]byte

func keyOf(path string) key {
	sum := sha256.Sum256([]byte(path))
	return key(sum[:])
}

// Origin returns what stands for a file beside the parts that hold its rows.
func Origin(path string) string {
	k := keyOf(path)
	return hex.EncodeToString(k[:])
}

const (
	ledgerStart = "outflow ledger 1"
	// A record is a key, a size, and a time in nanoseconds.
	recordSize = len(key{}) + 8 + 8
)

type record [recordSize]byte

func recordOf(file storage.Object) (r record) {
	k := keyOf(file.Path)
	binary.BigEndian.PutUint64(r[copy(r[:], k[:]):], uint64(file.Size))
	binary.BigEndian.PutUint64(r[len(k)+8:], uint64(file.Modified.UnixNano()))
	return r
}

func (r *record) key() []byte { return r[:len(key{})] }

// Ledger is the version of each file that a table holds: records in the order of their keys.
type Ledger struct{ records []byte }

// ParseLedger takes a stored ledger, or nothing for a table that has none.
func ParseLedger(stored []byte) (Ledger, error) {
	records, known := bytes.CutPrefix(stored, []byte(ledgerStart))
	if len(stored) > 0 && (!known || len(records)%recordSize != 0) {
		return Ledger{}, fault.New(fault.Failed, "the table's ledger is damaged, or from a newer release").Fix("Upgrade the agent, or run once with --reload.")
	}
	return Ledger{records}, nil
}

func (l Ledger) count() int { return len(l.records) / recordSize }

func (l Ledger) at(i int) *record { return (*record)(l.records[i*recordSize:]) }

func (l Ledger) search(r *record) (int, bool) {
	return sort.Find(l.count(), func(i int) int { return bytes.Compare(r.key(), l.at(i).key()) })
}

// Has reports whether the table holds some version of the file, and whether it is this one.
func (l Ledger) Has(file storage.Object) (some, same bool) {
	r := recordOf(file)
	i, found := l.search(&r)
	return found, found && *l.at(i) == r
}

// With returns the ledger to store once the files have been copied.
func (l Ledger) With(files []storage.Object) []byte {
	added := make([]record, len(files))
	for i, file := range files {
		added[i] = recordOf(file)
	}
	slices.SortFunc(added, func(a, b record) int { return bytes.Compare(a[:], b[:]) })
	stored := append(make([]byte, 0, len(ledgerStart)+len(l.records)+len(added)*recordSize), ledgerStart...)
	for i := range added {
		at, found := l.search(&added[i])
		stored = append(append(stored, l.records[:at*recordSize]...), added[i][:]...)
		if found {
			at++
		}
		l.records = l.records[at*recordSize:]
	}
	return append(stored, l.records...)
}
