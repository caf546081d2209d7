// controllers/shim/program/guard.h: kills a fenced run whose shim cannot.
//
// The guard is a second process, named keelson-fence. It kills the whole tree as soon as the shim
// dies, and when the lease's grace is over, in case the shim is frozen or waits for a disk. A
// tripwire covers the loss of both at once.
#pragma once

#include "controllers/shim/posix.h"
#include "controllers/shim/protocol.h"

namespace keelson::shim {

// A child that `waitpid(-1)` does not see, so that the shim can still tell when its tree is gone.
class Guard {
 public:
  Guard(const Launch& launch, const Fence& fence);  // Throws if it cannot be started.
  ~Guard();                                         // Ends it, and leaves the programs alone.
  Guard(const Guard&) = delete;
  Guard& operator=(const Guard&) = delete;

  [[nodiscard]] int pid() const { return pid_; }
  [[nodiscard]] int tie() const { return tie_.get(); }  // Becomes readable if it dies.
  [[nodiscard]] bool has_died() const;

 private:
  int pid_ = 0;
  Fd tie_;
};

// Has the kernel kill a process group when the shim dies. Unlike PR_SET_PDEATHSIG it covers more
// than one process, lasts through a change of user, and can be set and lifted while they run.
class Tripwire {
 public:
  explicit Tripwire(int group);  // Throws if it cannot be set.
  ~Tripwire();                   // Lifts it.
  Tripwire(const Tripwire&) = delete;
  Tripwire& operator=(const Tripwire&) = delete;

 private:
  Fd one_;
  Fd other_;
};

}  // namespace keelson::shim
