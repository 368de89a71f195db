package cli

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "github.com/rollstamp/rollstamp/api/v1"
)

func parseClaims(pairs []string) (v1.Claims, error) {
	claims := v1.Claims{}
	for _, pair := range pairs {
		key, value, found := strings.Cut(pair, "=")
		if !found {
			return nil, fmt.Errorf("--claim takes KEY=VALUE, not %q", pair)
		}
		claims[strings.TrimSpace(key)] = strings.TrimSpace(value)
	}
	return claims, claims.Validate()
}

func describeClaims(claims v1.Claims) []string {
	var pairs []string
	for _, key := range slices.Sorted(maps.Keys(claims)) {
		pairs = append(pairs, key+"="+claims[key])
	}
	return pairs
}
