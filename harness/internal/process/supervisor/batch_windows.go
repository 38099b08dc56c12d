package supervisor

import (
	"errors"
	"os/exec"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/windows"
)

// ProtectBatchArguments makes a command that starts a batch file keep its arguments as they are.
// Call it after setting SysProcAttr. Start returns any error.
func ProtectBatchArguments(cmd *exec.Cmd) {
	if !isBatchFile(cmd.Path) {
		return
	}
	line, lineErr := batchCommandLine(filepath.Clean(cmd.Path), cmd.Args[1:])
	system, dirErr := windows.GetSystemDirectory()
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = new(syscall.SysProcAttr)
	}
	cmd.Path, cmd.SysProcAttr.CmdLine, cmd.Err = filepath.Join(system, "cmd.exe"), line, errors.Join(lineErr, dirErr)
}
