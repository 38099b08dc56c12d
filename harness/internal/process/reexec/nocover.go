//go:build !covercopies

package reexec

func play(main func() (int, error)) { Exit(main()) }
