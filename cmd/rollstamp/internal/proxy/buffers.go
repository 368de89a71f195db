package proxy

import "sync"

type copyBuffer = [32 << 10]byte

// bufferPool implements [httputil.BufferPool].
type bufferPool struct{ pool sync.Pool }

func (p *bufferPool) Get() []byte       { return p.pool.Get().(*copyBuffer)[:] }
func (p *bufferPool) Put(buffer []byte) { p.pool.Put((*copyBuffer)(buffer)) }

// copyBuffers spares each reply a new buffer, which would be most of what the proxy allocates.
var copyBuffers = &bufferPool{sync.Pool{New: func() any { return new(copyBuffer) }}}
