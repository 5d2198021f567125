package shortcode_test

import (
	"testing"

	"github.com/kurz-links/kurz/pkg/shortcode"
)

func TestImportsCannotTakeTheHealthRoutes(t *testing.T) {
	for code, reserved := range map[string]bool{
		"health/live": true, "health/ready": true, "health/region": true, "Health/Region": true, "health/regions": false,
	} {
		if err := shortcode.CheckImported(code); (err != nil) != reserved {
			t.Errorf("%s: got %v, want it reserved: %t", code, err, reserved)
		}
	}
}
