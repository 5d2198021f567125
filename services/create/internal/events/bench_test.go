package events

import (
	"log/slog"
	"strconv"
	"testing"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/internal/model/link"
	"github.com/kurz-links/kurz/services/internal/store"
	"github.com/kurz-links/kurz/services/internal/store/embedded"
)

func BenchmarkRecordThousandPlainWrites(b *testing.B) {
	log := slog.New(slog.DiscardHandler)
	db, err := embedded.Open(b.TempDir(), log)
	if err != nil {
		b.Fatal(err)
	}
	defer db.Close()
	e := New(Options{Control: db.Stores().Control, Purges: new(fixture), Log: log, Render: func(l *link.Link) *kurzv1.Link {
		return &kurzv1.Link{Code: l.Code, Url: l.URL, Version: l.Version}
	}})
	writes := make([]store.Change, 1000)
	for n := 0; b.Loop(); {
		for i := range writes {
			writes[i] = created(strconv.Itoa(n))
			n++
		}
		if err := e.Record(b.Context(), writes); err != nil {
			b.Fatal(err)
		}
	}
}
