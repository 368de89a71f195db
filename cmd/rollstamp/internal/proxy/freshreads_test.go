package proxy

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestOnlyAReadThatNothingCanHaveOvertakenStandsForTheProxysOwn(t *testing.T) {
	web, meta := object{name: "web"}, &metav1.ObjectMeta{Generation: 2}
	write := func(f *freshReads) {
		_, end := f.beginWrite(web)
		time.Sleep(time.Millisecond)
		end()
	}
	for name, c := range map[string]struct {
		before func(*freshReads)
		want   *metav1.ObjectMeta
	}{
		"just now":            {func(f *freshReads) { write(f); f.add(web, meta, time.Now()); time.Sleep(maxReadAge) }, meta},
		"a while ago":         {func(f *freshReads) { f.add(web, meta, time.Now()); time.Sleep(maxReadAge + 1) }, nil},
		"of another workload": {func(f *freshReads) { f.add(object{name: "api"}, meta, time.Now()) }, nil},
		"before a write":      {func(f *freshReads) { f.add(web, meta, time.Now()); write(f) }, nil},
		"around a write":      {func(f *freshReads) { sent := time.Now(); write(f); f.add(web, meta, sent) }, nil},
		"during a write":      {func(f *freshReads) { f.beginWrite(web); f.add(web, meta, time.Now()) }, nil},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var f freshReads
				c.before(&f)
				fresh, _ := f.beginWrite(web)
				require.Equal(t, c.want, fresh)
			})
		})
	}
}
