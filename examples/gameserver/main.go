// Command gameserver is a tiny stand-in for a dedicated server. It answers each
// UDP datagram with the text of motd.txt, and fails to start without that file.
package main

import (
	"cmp"
	"context"
	"log"
	"net"
	"os"
	"os/signal"
	"syscall"
)

func main() {
	motd, err := os.ReadFile("motd.txt")
	if err != nil {
		log.Fatal(err)
	}
	conn, err := net.ListenPacket("udp", cmp.Or(os.Getenv("LISTEN"), "127.0.0.1:7777"))
	if err != nil {
		log.Fatal(err)
	}
	log.Printf("listening on %s", conn.LocalAddr())

	// A container's first process has to handle SIGTERM, or every deploy waits to kill it.
	stopping, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(stopping, func() { _ = conn.Close() })

	for request := make([]byte, 1500); stopping.Err() == nil; {
		_, player, err := conn.ReadFrom(request)
		if err == nil {
			_, err = conn.WriteTo(motd, player)
		}
		if err != nil && stopping.Err() == nil {
			log.Print(err)
		}
	}
}
