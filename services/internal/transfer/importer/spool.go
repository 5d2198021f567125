package importer

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"fmt"
	"io"
	"iter"

	"google.golang.org/protobuf/encoding/protodelim"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/internal/transfer/linkfile"
	"github.com/kurz-links/kurz/services/internal/transfer/spool"
)

// rowSpool keeps rows so that their number does not affect memory. The zero value is empty.
type rowSpool struct {
	bytes spool.Spool
	count int
}

// add appends a row that has no error.
func (s *rowSpool) add(row linkfile.Row) error {
	s.count++
	if _, err := s.bytes.Write(binary.AppendVarint(nil, int64(row.Line))); err != nil {
		return err
	}
	if _, err := protodelim.MarshalTo(&s.bytes, row.Link); err != nil {
		return err
	}
	_, err := protodelim.MarshalTo(&s.bytes, row.Fields)
	return err
}

// rows yields the rows in the order in which they were added. No row may be added afterwards.
func (s *rowSpool) rows() iter.Seq2[linkfile.Row, error] {
	return func(yield func(linkfile.Row, error) bool) {
		if err := s.readEach(func(row linkfile.Row) bool { return yield(row, nil) }); err != nil {
			yield(linkfile.Row{}, fmt.Errorf("read back the temporary file of rows: %w", err))
		}
	}
}

func (s *rowSpool) readEach(visit func(linkfile.Row) bool) error {
	reader := bufio.NewReader(io.NewSectionReader(&s.bytes, 0, s.bytes.Size()))
	for range s.count {
		line, err := binary.ReadVarint(reader)
		if err != nil {
			return err
		}
		row := linkfile.Row{Line: int(line), Link: &kurzv1.PortableLink{}, Fields: &kurzv1.RowFields{}}
		if err := cmp.Or(protodelim.UnmarshalFrom(reader, row.Link), protodelim.UnmarshalFrom(reader, row.Fields)); err != nil {
			return err
		}
		if !visit(row) {
			break
		}
	}
	return nil
}

// close discards the rows. The import is over by then, so failures are ignored.
func (s *rowSpool) close() { _ = s.bytes.Close() }
