// store/head_mark.h: the HEAD file, which records outside RocksDB how far the log has been synced.
//
// RocksDB cannot tell a torn last write from a log that has lost its end. The mark can: it never
// names a write before that write is durable, so a recovery that ends below it has lost something.
#pragma once
#include <mutex>

#include "store/files.h"
#include "store/types.h"

namespace keelson::store {

struct Mark {
  uint64_t sequence = 0;  // RocksDB's.
  Revision head;
  auto operator<=>(const Mark&) const = default;
};

[[nodiscard]] Result<> create_head_mark(const Files& files, const Path& path, Mark mark);
// A power cut can damage the slots that were being written, so damage to some is an error only if
// `strict`.
[[nodiscard]] Result<Mark> read_head_mark(const Files& files, const Path& path,
                                          bool strict = false);

// One thread may call `advance` while another calls `sync`.
class HeadMark {
 public:
  // Writes the file anew, which mends any torn slot.
  [[nodiscard]] static Result<std::unique_ptr<HeadMark>> open(const Files& files, const Path& path,
                                                              Mark mark);

  // Survives the death of the process at once, and a power cut after the next `sync`.
  [[nodiscard]] Result<> advance(Mark mark);
  // Does nothing if the mark has not moved.
  [[nodiscard]] Result<> sync();

 private:
  std::unique_ptr<FileWriter> eager_file_;
  std::unique_ptr<FileWriter> lazy_file_;
  std::mutex mutex_;
  Mark latest_;  // Guarded by the mutex.
  Mark synced_;
  int lazy_slot_ = 1;
};

}  // namespace keelson::store
