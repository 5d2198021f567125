package apilink

import (
	"testing"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
)

func TestOnlyAnExpiredLinkWithoutClicksLeftIsUsedUp(t *testing.T) {
	for want, l := range map[string]*kurzv1.Link{
		"used up":  {State: kurzv1.LinkState_LINK_STATE_EXPIRED, MaxClicks: 2, ClicksUsed: 3},
		"expired":  {State: kurzv1.LinkState_LINK_STATE_EXPIRED, MaxClicks: 2, ClicksUsed: 1},
		"disabled": {State: kurzv1.LinkState_LINK_STATE_DISABLED, MaxClicks: 2, ClicksUsed: 2},
	} {
		if got := StateName(l); got != want {
			t.Errorf("%v is %q, want %q", l, got, want)
		}
	}
}

func TestDestinationsThatNobodyReaches(t *testing.T) {
	split := []*kurzv1.Variant{{Weight: 1}, {Weight: 0}}
	// Each key has a "+" for a destination that visitors reach, and a "-" for one that none does.
	for want, l := range map[string]*kurzv1.Link{
		"+":      {},
		"-+-":    {Variants: split},
		"-++---": {Rules: []*kurzv1.Rule{{Country: "DE"}, {}, {Country: "FR"}}, Variants: split},
		"+++-+":  {Rules: []*kurzv1.Rule{{Language: "de-at"}, {Language: "de"}, {Language: "de-ch", System: "ios"}, {Language: "del"}}},
	} {
		var got []byte
		for _, d := range Destinations(l) {
			got = append(got, map[bool]byte{true: '+', false: '-'}[d.Unused == ""])
		}
		if string(got) != want {
			t.Errorf("%v gives %s, want %s", l, got, want)
		}
	}
}
