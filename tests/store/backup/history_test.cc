#include "store/backup/history.h"

#include "tests/support/past/site.h"

namespace keelson::test {
namespace {

// A store that is compacted to its head just after each look at its floor or its runs.
class CompactedMeanwhile final : public StoppedStore {
 public:
  explicit CompactedMeanwhile(Store& store) : store_(store) {}

  [[nodiscard]] Revision floor() const override { return then_compact(store_.floor()); }
  [[nodiscard]] std::vector<Run> runs() const override { return then_compact(store_.runs()); }
  [[nodiscard]] Result<Changes> changes(Revision from, const KeyRange& keys,
                                        size_t max_bytes) const override {
    return store_.changes(from, keys, max_bytes);
  }

  [[nodiscard]] uint64_t store_id() const override { throw std::logic_error("unused"); }
  [[nodiscard]] Revision acknowledged() const override { throw std::logic_error("unused"); }
  [[nodiscard]] const View& view() const override { throw std::logic_error("unused"); }
  [[nodiscard]] const std::vector<Loss>& losses() const override {
    throw std::logic_error("unused");
  }
  [[nodiscard]] Result<> verify() const override { throw std::logic_error("unused"); }

 private:
  template <typename T>
  [[nodiscard]] T then_compact(T seen) const {
    if (store_.floor() < store_.head()) must(store_.compact(store_.head()));
    return seen;
  }

  Store& store_;
};

TEST(History, reports_a_compaction_that_drops_a_run_as_the_read_begins) {
  Site site;
  site.open();
  const Revision first = site.put("a", "1");
  site.open();
  site.put("a", "2");
  const auto read = read_history(CompactedMeanwhile(*site.store), {.first = first, .last = first},
                                 [](Event&&) { return Result<>(); });
  EXPECT_EQ(code_of(read), Code::compacted);
}

}  // namespace
}  // namespace keelson::test
