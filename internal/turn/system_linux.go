package turn

import (
	"io/fs"
	"os"
	"path"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// ThisSystem reads the limits of this process and of its control groups. Of a low
// limit on tasks it gives what is left, since other processes count too.
func ThisSystem() System {
	groups := os.DirFS("/sys/fs/cgroup")
	membership, _ := os.ReadFile("/proc/self/cgroup") // without it, no group limits the process
	tasks := rlimit(unix.RLIMIT_NPROC)
	if uid := os.Getuid(); tasks <= 4*fewTasks && uid != 0 {
		tasks -= tasksOf(os.DirFS("/proc"), uid)
	}
	return System{
		Descriptors: rlimit(unix.RLIMIT_NOFILE),
		Tasks:       min(tasks, groupLimit(groups, string(membership), "pids", "pids.current", "pids.max")),
		Memory:      groupLimit(groups, string(membership), "memory", "", "memory.max", "memory.limit_in_bytes"),
	}
}

// tasksOf counts the threads of a user's processes.
func tasksOf(proc fs.FS, uid int) (tasks int64) {
	paths, _ := fs.Glob(proc, "[0-9]*/status") // fails only for a bad pattern
	for _, path := range paths {
		status, _ := fs.ReadFile(proc, path) // it may have ended
		if _, rest, own := strings.Cut(string(status), "\nUid:\t"+strconv.Itoa(uid)+"\t"); own {
			_, rest, _ = strings.Cut(rest, "\nThreads:\t")
			threads, _, _ := strings.Cut(rest, "\n")
			count, _ := strconv.ParseInt(threads, 10, 64)
			tasks += count
		}
	}
	return tasks
}

// groupLimit is the lowest value of a controller's files in the process's control
// groups and in those above them, in either version of cgroups. The value of the
// file used, if one is named, is taken off.
func groupLimit(groups fs.FS, membership, controller, used string, files ...string) int64 {
	lowest := int64(unlimited)
	for line := range strings.Lines(membership) {
		parts := strings.SplitN(strings.TrimSpace(line), ":", 3)
		if len(parts) < 3 || parts[1] != "" && parts[1] != controller {
			continue
		}
		for group := parts[2]; ; group = path.Dir(group) {
			value := func(file string) (int64, error) {
				if file == "" {
					return 0, nil
				}
				text, _ := fs.ReadFile(groups, path.Join(".", parts[1], group, file))
				return strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64)
			}
			for _, file := range files {
				if limit, err := value(file); err == nil {
					taken, _ := value(used)
					lowest = min(lowest, limit-taken)
				}
			}
			if group == path.Dir(group) {
				break
			}
		}
	}
	return lowest
}
