//go:build race

package programs

func init() { raceDetector = true }
