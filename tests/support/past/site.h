// tests/support/past/site.h: a store in a scratch directory, for tests that send it back in time.
#pragma once
#include <gmock/gmock.h>

#include <map>

#include "store/archive/archiver.h"
#include "store/archive/source.h"
#include "tests/support/check.h"
#include "tests/support/fake_clock.h"
#include "tests/support/scratch.h"

namespace keelson::test {

// Each key with its value.
using Values = std::map<std::string, std::string>;
// Each key with all that a restore must keep: value, version, create revision and lease.
using Contents = std::map<std::string, std::string>;

[[nodiscard]] Values values_of(const Store& store);
[[nodiscard]] Values values_of(const Image& image);
[[nodiscard]] Contents contents_of(const Store& store);
[[nodiscard]] Contents contents_of(const Image& image);
// Each file below `root`, with a hash of its bytes.
[[nodiscard]] std::map<std::string, size_t> files_under(const Path& root);
// Removes `to`, and copies `from` there.
void copy_over(const Path& from, const Path& to);

// Throws if there is no error.
template <typename T>
std::string message_of(const Result<T>& result) {
  if (result) throw std::runtime_error("it succeeded");
  return result.error().message;
}

// It starts closed, so that a test can change `options` first.
class Site {
 public:
  Site();

  Store& open();
  // Also stops the archiver.
  void close();
  void destroy();
  // By default it ships only when it is flushed or stopped.
  Archiver& start_archiver();

  Revision put(std::string key, std::string value, LeaseId lease = {});
  Revision erase(std::string key);
  // Keys PREFIX0, PREFIX1 and so on, many to a commit.
  void put_many(std::string_view prefix, int count, const std::string& value);

  Path backup(std::string_view name = "backup.db");
  // Closes the store first, and replaces it.
  Result<RestoreReport> restore(const Source& source);
  [[nodiscard]] RestoreOptions restore_options() const;

  ScratchDir scratch;
  std::shared_ptr<FakeClock> clock = std::make_shared<FakeClock>();
  StoreOptions options;
  ArchiveOptions archive;
  std::unique_ptr<Store> store;
  std::unique_ptr<Archiver> archiver;
};

}  // namespace keelson::test
