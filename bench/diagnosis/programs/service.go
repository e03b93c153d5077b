// usage: service PORT
// An HTTP server whose paths compute (/cpu), allocate (/gc), sleep under a mutex (/lock) or answer
// at once.
package main

import (
	"crypto/sha256"
	"fmt"
	"net"
	"net/http"
	"os"
	"sync"
	"time"
)

type node struct{ left, right *node }

var (
	mutex sync.Mutex
	live  = tree(20)
	block = make([]byte, 4<<20)
)

func tree(depth int) *node {
	if depth == 0 {
		return nil
	}
	return &node{tree(depth - 1), tree(depth - 1)}
}

func sleepUnderLock() any {
	mutex.Lock()
	defer mutex.Unlock()
	time.Sleep(20 * time.Millisecond)
	return "ok"
}

func handle(path string, work func() any) {
	http.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, work()) })
}

func main() {
	handle("/", func() any { return "ok" })
	handle("/cpu", func() any { return sha256.Sum256(block) })
	handle("/gc", func() any { return tree(14) == live })
	handle("/lock", sleepUnderLock)
	listener, err := net.Listen("tcp", "127.0.0.1:"+os.Args[1])
	if err != nil {
		panic(err)
	}
	fmt.Println("ready")
	panic(http.Serve(listener, nil))
}
