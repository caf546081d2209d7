// The range read: gather from the index, filter, sort, limit, and only then read values.
#include <algorithm>

#include "store/reader.h"

namespace keelson::store {
namespace {

struct Hit {
  Entry entry;  // With version 0 until its state is known.
  Position position;
};

bool within(Revision revision, Revision least, Revision most) {
  return (!least || revision >= least) && (!most || revision <= most);
}

bool sorts_before(const Entry& one, const Entry& other, Range::Target target) {
  switch (target) {
    case Range::Target::version:
      return one.version < other.version;
    case Range::Target::create:
      return one.create_revision < other.create_revision;
    case Range::Target::mod:
      return one.mod_revision < other.mod_revision;
    case Range::Target::value:
      return one.value < other.value;
    case Range::Target::key:
      break;
  }
  return one.key < other.key;
}

class RangeRead {
 public:
  RangeRead(const Reader& reader, const Range& range, Revision revision)
      : reader_(reader), range_(range), revision_(revision) {}

  Result<> into(RangeOutcome& outcome) {
    for (Index::Resume from = range_.keys.key; from && hits_.size() < enough();) {
      KEELSON_LET(next, gather(*from));
      from = std::move(next);
    }
    outcome.more = hits_.size() > limit();
    sort_and_cut(limit());
    if (!range_.keys_only && !sorts_by_value()) KEELSON_TRY(load(0, true));

    outcome.entries.reserve(hits_.size());
    for (Hit& hit : hits_) {
      if (range_.keys_only) hit.entry.value.clear();
      outcome.entries.push_back(std::move(hit.entry));
    }
    return {};
  }

 private:
  [[nodiscard]] bool sorts_by_value() const { return range_.sort_by == Range::Target::value; }
  [[nodiscard]] bool in_key_order() const {
    return range_.sort_by == Range::Target::key && range_.order != Range::Order::descend;
  }
  [[nodiscard]] bool filters_create() const { return range_.min_create || range_.max_create; }
  [[nodiscard]] bool filters() const {
    return filters_create() || range_.min_mod || range_.max_mod;
  }
  [[nodiscard]] bool is_too_large() const {
    return range_.max_bytes != 0 && bytes_ > range_.max_bytes;
  }
  [[nodiscard]] size_t limit() const {
    return static_cast<size_t>(range_.limit > 0 ? range_.limit : INT64_MAX);
  }
  // How many hits settle the answer. With no order given, etcd sorts only that many too.
  [[nodiscard]] size_t enough() const {
    const bool stops = in_key_order() || (range_.order == Range::Order::none && !filters());
    return stops ? limit() + 1 : SIZE_MAX;
  }

  // Adds the next part of the range to the hits.
  Result<Index::Resume> gather(const std::string& from) {
    const size_t start = hits_.size();
    const bool reads_values = !range_.keys_only || sorts_by_value();
    auto next = reader_.index->visit_live(
        from, range_.keys, revision_, [&](std::string_view key, const Found& found) {
          bytes_ += sizeof(Hit);
          if (!within(found.version.revision, range_.min_mod, range_.max_mod)) return true;
          bytes_ += reads_values || !found.state ? found.version.bytes : key.size();
          const KeyState state = found.state.value_or(KeyState{});
          hits_.push_back({{std::string(key),
                            {},
                            state.create_revision,
                            found.version.revision,
                            state.version,
                            state.lease},
                           found.version.position()});
          return hits_.size() < enough() && !is_too_large();
        });
    if (is_too_large()) {
      return fail(Code::too_large, "the range holds more than {} bytes", range_.max_bytes);
    }

    if (range_.keys_only || filters_create() || range_.sort_by != Range::Target::key) {
      KEELSON_TRY(load(start, sorts_by_value()));
    }
    if (filters_create()) {
      const auto outside = [&](const Hit& hit) {
        return !within(hit.entry.create_revision, range_.min_create, range_.max_create);
      };
      const auto fresh = hits_.begin() + static_cast<ptrdiff_t>(start);
      hits_.erase(std::remove_if(fresh, hits_.end(), outside), hits_.end());
    }
    // A sorted read with a limit needs memory for that many, not for the whole range.
    if (enough() == SIZE_MAX && hits_.size() / 4 > limit()) sort_and_cut(limit() + 1);
    return next;
  }

  // Reads the records of the hits from `start` on: all with their values, or else only for the
  // state that the index did not know.
  Result<> load(size_t start, bool values) {
    std::vector<Hit*> wanted;
    for (Hit& hit : std::span(hits_).subspan(start)) {
      if (values || hit.entry.version == 0) wanted.push_back(&hit);
    }
    // In the log's order, neighbours share files and blocks.
    std::ranges::sort(wanted, {}, &Hit::position);
    std::vector<Position> positions(wanted.size());
    std::ranges::transform(wanted, positions.begin(), &Hit::position);
    const auto fill = [&](size_t place, const Record& record) {
      Entry& entry = wanted[place]->entry;
      entry.create_revision = record.create_revision;
      entry.version = record.version;
      entry.lease = record.lease;
      if (values) entry.value = record.value;
    };
    return reader_.read(positions, fill, bytes_);
  }

  void sort_and_cut(size_t most) {
    if (!in_key_order()) {
      const bool descend = range_.order == Range::Order::descend;
      std::ranges::stable_sort(hits_, [&](const Hit& one, const Hit& other) {
        return descend ? sorts_before(other.entry, one.entry, range_.sort_by)
                       : sorts_before(one.entry, other.entry, range_.sort_by);
      });
    }
    if (hits_.size() > most) hits_.resize(most);
  }

  const Reader& reader_;
  const Range& range_;
  Revision revision_;
  std::vector<Hit> hits_;
  size_t bytes_ = 0;
};

bool is_plain_get(const Range& range) {
  return range.keys.is_single() && !range.keys_only && !range.count_only && !range.min_mod &&
         !range.max_mod && !range.min_create && !range.max_create;
}

}  // namespace

Result<RangeOutcome> Reader::range_at(const Range& range, Revision revision) const {
  RangeOutcome outcome{.revision = head};
  if (is_plain_get(range)) {
    const auto found = index->find(range.keys.key, revision);
    if (!found) return outcome;
    if (range.max_bytes == 0 || found->version.bytes <= range.max_bytes) {
      const Position position = found->version.position();
      KEELSON_TRY(read(
          {&position, 1},
          [&](size_t, const Record& record) { outcome.entries.push_back(record.to_event().entry); },
          found->version.bytes));
      outcome.count = 1;
      return outcome;
    }
  }
  if (!range.count_only) KEELSON_TRY(RangeRead(*this, range, revision).into(outcome));
  outcome.count = index->count(range.keys, revision);
  return outcome;
}

}  // namespace keelson::store
