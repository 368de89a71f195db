package cli

import (
	"fmt"
	"io"
	"os"
	"time"

	"golang.org/x/term"
)

// meter shows on standard error how far a long job has come: in place on a terminal, and else on a line now and then.
type meter struct {
	out     io.Writer
	inPlace bool
	shownAt time.Time
	drawn   bool
}

// newMeter returns a meter. It does not redraw in place if the command writes data to the terminal, since that would erase the data.
func (a *app) newMeter(writesData bool) *meter {
	out, isFile := a.Out.(*os.File)
	shared := writesData && isFile && term.IsTerminal(int(out.Fd()))
	return &meter{out: a.ErrOut, inPlace: a.display.size != nil && !shared, shownAt: time.Now()}
}

func (m *meter) show(format string, args ...any) {
	interval := 5 * time.Second
	if m.inPlace {
		interval = frameInterval
	}
	if time.Since(m.shownAt) < interval {
		return
	}
	m.clear()
	fmt.Fprintf(m.out, format+"\n", args...)
	m.shownAt, m.drawn = time.Now(), m.inPlace
}

func (m *meter) clear() {
	if m.drawn {
		fmt.Fprint(m.out, eraseLines(1))
	}
	m.drawn = false
}
