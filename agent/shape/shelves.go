package shape

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"slices"

	"outflow/protocol/batch"
	"outflow/protocol/part"
)

// Many partitions whose rows come in no order would each get too little memory to fill a page, and be sent as
// tiny files. So their rows wait on a few shelves, encoded and compressed, where memory holds about ten times as
// many. The fullest shelf is then decoded, and sorted into the few partitions that share it.
const (
	mostShelves, leastShelves = 32, 4
	// A shelf is worth having only with this much memory, and more for each of its columns.
	shelfMemory, columnMemory = 384 << 10, 2 << 10
)

// considerShelves starts to use them if the batch in hand keeps coming back to many partitions.
func (s *Splitter) considerShelves(stretches int) {
	count := min(mostShelves, s.files.Memory/(shelfMemory+columnMemory*len(s.stored)))
	if s.shelves != nil || count < leastShelves || len(s.met) <= count || stretches-len(s.met) <= count {
		return
	}
	for range count {
		s.shelves = append(s.shelves, &pile{encoder: part.NewEncoder(s.shape.Schema, false)})
	}
}

func (s *Splitter) shelved() (memory int) {
	for _, shelf := range s.shelves {
		memory += shelf.memory()
	}
	return memory
}

// shelve puts each row on its home's shelf. The shelves may take a quarter more than Files.Memory, and the partitions half of it.
func (s *Splitter) shelve(b *batch.Batch) error {
	s.piles = s.piles[:0]
	for _, home := range s.homes {
		s.piles = append(s.piles, s.shelves[home.number%len(s.shelves)])
	}
	scatter(b, s.piles, s.shape.Schema, nil)
	page := s.files.Memory / 4 / len(s.shelves)
	for _, shelf := range s.shelves {
		if shelf.bytes < page {
			continue
		}
		if err := shelf.encoder.Write(&shelf.Batch); err != nil {
			return err
		}
		if shelf.bytes > 2*page {
			shelf.drop()
		}
		batch.Clear(shelf.Columns)
		shelf.Rows, shelf.bytes = 0, 0
	}
	for {
		fullest := slices.MaxFunc(s.shelves, func(a, b *pile) int { return cmp.Compare(a.memory(), b.memory()) })
		// A shelf is copied to be decoded, so none may grow large.
		if s.shelved() < s.files.Memory*5/4 && fullest.memory() < s.files.Memory/3 {
			return nil
		}
		if err := s.unshelve(slices.Index(s.shelves, fullest)); err != nil {
			return err
		}
	}
}

// unshelve empties a shelf into its partitions, and sends those too small to fill a page.
func (s *Splitter) unshelve(number int) error {
	shelf := s.shelves[number]
	sort := func(b *batch.Batch) error {
		s.findHomes(b)
		return s.gather(b, s.files.Memory/2)
	}
	if shelf.encoder.Rows() > 0 {
		if err := decode(shelf.encoder, sort); err != nil {
			return err
		}
	}
	if shelf.Rows > 0 {
		if err := sort(&shelf.Batch); err != nil {
			return err
		}
	}
	shelf.drop()
	for i := number; i < len(s.partitions); i += len(s.shelves) {
		if p := s.partitions[i]; p.encoder == nil {
			if err := s.send(p); err != nil {
				return err
			}
		}
	}
	return nil
}

// decode takes back the batches that an encoder was given.
func decode(encoder *part.Encoder, take func(*batch.Batch) error) error {
	p, err := encoder.Finish()
	if err != nil {
		return err
	}
	file := make([]byte, p.Size)
	_, err = io.ReadFull(p.Reader(), file)
	if p.Release(); err != nil {
		return err
	}
	decoder, err := part.NewDecoder(bytes.NewReader(file), int64(len(file)))
	for err == nil {
		var b *batch.Batch
		if b, err = decoder.Next(); errors.Is(err, io.EOF) {
			return nil
		} else if err == nil {
			err = take(b)
		}
	}
	return err
}
