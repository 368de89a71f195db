// Package share limits how much of a resource, such as open watches, each tenant may hold at once.
package share

import (
	"context"
	"sync"
)

// Limit counts what each tenant holds.
type Limit struct {
	// Each is the most that one tenant may hold.
	Each int

	mu   sync.Mutex
	held map[string]int
}

// Take holds one share until the context ends, and reports false if the tenant has none left.
func (l *Limit) Take(ctx context.Context, tenant string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.held[tenant] >= l.Each {
		return false
	}
	if l.held == nil {
		l.held = map[string]int{}
	}
	l.held[tenant]++
	context.AfterFunc(ctx, func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		if l.held[tenant]--; l.held[tenant] == 0 {
			delete(l.held, tenant)
		}
	})
	return true
}
