#include "controllers/leader/leadership.h"

namespace keelson::leader {
namespace {

class SoleLeadership final : public Leadership {
 public:
  explicit SoleLeadership(std::chrono::microseconds since) : since_(since) {}

  [[nodiscard]] std::optional<Term> term() const override { return Term{.since = since_}; }
  [[nodiscard]] std::optional<Instance> leader() const override { return Instance{}; }
  [[nodiscard]] std::vector<Instance> others() const override { return {}; }

 private:
  std::chrono::microseconds since_;
};

}  // namespace

std::unique_ptr<Leadership> sole_leadership(const Clock& clock) {
  return std::make_unique<SoleLeadership>(clock.elapsed());
}

}  // namespace keelson::leader
