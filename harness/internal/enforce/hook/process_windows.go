package hook

import (
	"encoding/binary"
	"net/netip"
	"unsafe"

	"golang.org/x/sys/windows"

	"github.com/scratchkit/scratchkit/harness/internal/enforce/decision"
)

// parentOf returns 0 if the process is gone, or belongs to another account.
func parentOf(pid int) int {
	process, err := windows.OpenProcess(windows.PROCESS_QUERY_LIMITED_INFORMATION, false, uint32(pid))
	if err != nil {
		return 0
	}
	defer func() { _ = windows.CloseHandle(process) }()
	var info windows.PROCESS_BASIC_INFORMATION
	if windows.NtQueryInformationProcess(process, windows.ProcessBasicInformation, unsafe.Pointer(&info),
		uint32(unsafe.Sizeof(info)), nil) != nil {
		return 0
	}
	parent := int(info.InheritedFromUniqueProcessId)
	// Windows keeps the id of a parent that has ended, and may give it to a later process.
	if started(parent) > started(pid) {
		return 0
	}
	return parent
}

// started returns 0 if the time is not known.
func started(pid int) int64 {
	process, err := windows.OpenProcess(windows.PROCESS_QUERY_LIMITED_INFORMATION, false, uint32(pid))
	if err != nil {
		return 0
	}
	defer func() { _ = windows.CloseHandle(process) }()
	var created, unused windows.Filetime
	if windows.GetProcessTimes(process, &created, &unused, &unused, &unused) != nil {
		return 0
	}
	return created.Nanoseconds()
}

// A socketTable says where the fields lie in a row of one of the system's tables of sockets with their owners.
type socketTable struct {
	datagram                      bool
	family                        uintptr
	size, ip, ipSize, port, owner int
}

var socketTables = []socketTable{
	{family: windows.AF_INET, size: 24, ip: 4, ipSize: 4, port: 8, owner: 20},
	{family: windows.AF_INET6, size: 56, ip: 0, ipSize: 16, port: 20, owner: 52},
	{datagram: true, family: windows.AF_INET, size: 12, ip: 0, ipSize: 4, port: 4, owner: 8},
	{datagram: true, family: windows.AF_INET6, size: 28, ip: 0, ipSize: 16, port: 20, owner: 24},
}

var ipHelper = windows.NewLazySystemDLL("iphlpapi.dll")

// rows is empty if the table cannot be read.
func (t socketTable) rows() []byte {
	const tcpListenersWithOwner, udpWithOwner = 3, 1
	name, class := "GetExtendedTcpTable", uintptr(tcpListenersWithOwner)
	if t.datagram {
		name, class = "GetExtendedUdpTable", udpWithOwner
	}
	for size := uint32(16 << 10); ; {
		table := make([]byte, size)
		status, _, _ := ipHelper.NewProc(name).Call(uintptr(unsafe.Pointer(&table[0])), uintptr(unsafe.Pointer(&size)),
			0, t.family, class, 0)
		if status == 0 {
			return table[4:][:int(binary.LittleEndian.Uint32(table))*t.size]
		} else if windows.Errno(status) != windows.ERROR_INSUFFICIENT_BUFFER {
			return nil
		}
	}
}

// listeners returns the processes whose sockets an address reaches. The id is 0 for a process that the system cannot
// name.
func listeners(a decision.NetAccess) (pids []int) {
	wanted := a.Addr.Addr().Unmap()
	for _, t := range socketTables {
		if a.Socket != "" || t.datagram != a.Datagram {
			continue
		}
		for row := t.rows(); len(row) > 0; row = row[t.size:] {
			ip, _ := netip.AddrFromSlice(row[t.ip:][:t.ipSize])
			// A socket on [::] may take IPv4 too.
			reaches := ip.Unmap() == wanted || ip.IsUnspecified() && (ip.Is6() || wanted.Is4()) ||
				wanted.IsUnspecified() && ip.Is4() == wanted.Is4()
			if reaches && binary.BigEndian.Uint16(row[t.port:]) == a.Addr.Port() {
				pids = append(pids, int(binary.LittleEndian.Uint32(row[t.owner:])))
			}
		}
	}
	return pids
}
