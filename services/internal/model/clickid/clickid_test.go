package clickid

import (
	"bytes"
	"encoding/base64"
	"errors"
	"testing"

	"github.com/kurz-links/kurz/services/internal/model/clickquery"
	"github.com/kurz-links/kurz/services/internal/model/link"
)

var (
	key    = Key("0123456789abcdef0123456789abcdef")
	sample = Click{
		Minute: 29_981_234, Link: link.Ref{Domain: "go.example", Code: "spring/é"},
		Campaign: CampaignDigest("Spring"), Digests: Digests{1, 2, 3, 4, 5, 6, Digest(Dimensions[6], "https://shop.example/B")},
	}
)

func TestAnIDHoldsItsClickAndShowsNothing(t *testing.T) {
	serials := map[uint64]bool{}
	for range 100 {
		id := key.Seal(&sample)
		got, err := key.Open(id)
		serials[got.Serial] = true
		if got.Serial = 0; err != nil || got != sample {
			t.Fatalf("opened %+v, %v", got, err)
		}
		if raw, _ := base64.RawURLEncoding.DecodeString(id); bytes.Contains(raw, []byte("spring")) || len(id) > 120 {
			t.Fatalf("%s is readable or long", id)
		}
	}
	if len(serials) != 100 {
		t.Errorf("100 clicks have %d serials", len(serials))
	}
}

// Shops keep ids for a year, so every later release must read this one.
func TestAnIDOfVersion1StillOpens(t *testing.T) {
	got, err := key.Open("AVFUywdSCHfvNEP-MxKZzGdiL6dLO7YRJfTdQrnAwhqQzJo3cSUuqhFGRw_QzAinVzs8dj5p3aqFkfQTG9KZ3D9xtZVhhI3rUeNR66MiPYmAvO37v6G2U-A")
	if got.Serial = 0; err != nil || got != sample {
		t.Errorf("opened %+v, %v", got, err)
	}
}

func TestEveryChangeToAnIDIsRefused(t *testing.T) {
	id := key.Seal(&sample)
	changed := []string{id + "A", id + "=", id + "\n", " " + id, Key("another key").Seal(&sample)}
	for i := range id {
		changed = append(changed, id[:i])
		for _, c := range "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_" {
			if rune(id[i]) != c {
				changed = append(changed, id[:i]+string(c)+id[i+1:])
			}
		}
	}
	for _, bad := range changed {
		if _, err := key.Open(bad); !errors.Is(err, ErrInvalid) {
			t.Fatalf("%q gave %v", bad, err)
		}
	}
}

func TestDigestsAgreeWithFilters(t *testing.T) {
	for _, d := range Dimensions {
		for _, name := range []string{"DE", "de", "Direct", "UNKNOWN", "https://a.example/X"} {
			for _, value := range []string{"", "DE", "direct", "unknown", "https://a.example/X", "https://a.example/x"} {
				if d == Dimensions[len(Dimensions)-1] && value == "unknown" {
					continue // A variant is a URL.
				}
				want := clickquery.Condition{Dimension: d, Name: name}.Matches(value)
				if got := Digest(d, name) == Digest(d, value); got != want {
					t.Errorf("dimension %d: %q matches %q: %t, want %t", d, name, value, got, want)
				}
			}
		}
	}
}
