// api/resource/scan.h: one page of a list, read a part at a time, all at one revision.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "api/kv/kv.h"
#include "api/resource/filter.h"
#include "api/resource/label_memory.h"
#include "api/resource/render.h"

namespace keelson::resource {

// For one thread at a time. The Kv and the memory, if there is one, must outlive it.
class Scan {
 public:
  [[nodiscard]] static Reply<Scan> open(Kv& kv, Filter filter, const ListOptions& options,
                                        LabelMemory* labels = nullptr);

  [[nodiscard]] bool done() const { return done_; }
  // The selected objects among the next few megabytes; there may be none.
  [[nodiscard]] Reply<std::vector<Entry>> next();
  // Its version is known after the first next(), and the rest once done().
  [[nodiscard]] const ListMeta& meta() const { return meta_; }

 private:
  Scan(Kv& kv, Filter filter) : kv_(&kv), filter_(std::move(filter)), rest_(filter_.keys()) {}

  [[nodiscard]] Reply<> resume(const std::string& token);
  [[nodiscard]] Reply<RangeOutcome> read_part();
  [[nodiscard]] Result<RangeOutcome> read_by_label(Range range) const;
  void end_page(std::int64_t keys_left);

  Kv* kv_;
  Filter filter_;
  LabelMemory* labels_ = nullptr;
  KeyRange rest_;
  std::size_t room_ = SIZE_MAX;  // for more objects on this page
  std::int64_t part_keys_ = 500;
  ListMeta meta_;
  bool done_ = false;
};

// Refuses a version that is compacted, from a lost future, or not reached yet.
[[nodiscard]] Reply<> check_version(Kv& kv, Revision version);

}  // namespace keelson::resource
