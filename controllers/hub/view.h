// controllers/hub/view.h: keeps a Fleet equal to the store, and says when it can be trusted.
//
// Sites remove what their mailbox lacks. So a fleet is handed out only when it is whole: never
// after a failed read, and never from the middle of a rewind.
#pragma once
#include <atomic>
#include <functional>
#include <optional>

#include "controllers/hub/publisher.h"

namespace keelson::hub {

// For one thread, but for `note_rewind`. The client and the publisher must outlive it.
class View {
 public:
  // `wake` is called on any thread when `update` has more to do.
  View(resource::Client& client, Publisher& publisher, std::function<void()> wake)
      : client_(client), publisher_(publisher), wake_(std::move(wake)) {}

  // Call it before a rewind's first write, and after its last.
  void note_rewind();
  // Until this is called, or there is a Location, Placement or StatusSummary, only those kinds are
  // followed. So a server with no fleet pays almost nothing.
  void widen();
  // True if the fleet is whole, and has changed.
  bool update();
  [[nodiscard]] placement::Instant next_update() const;

  // Null unless it is whole.
  [[nodiscard]] const placement::Fleet* fleet() const { return mirror_ ? &fleet_ : nullptr; }
  [[nodiscard]] bool is_wide() const { return wide_; }
  // Whether the fleet shows every commit up to `revision`. If not, later updates make for it.
  [[nodiscard]] bool seek(Revision revision);

 private:
  [[nodiscard]] bool is_behind() const;
  [[nodiscard]] Result<> read();
  [[nodiscard]] Result<> take(const placement::KindPtr& kind, Json object, bool gone);

  resource::Client& client_;
  Publisher& publisher_;
  const std::function<void()> wake_;
  std::atomic<uint64_t> rewinds_ = 0;  // Odd during one.
  std::atomic<bool> has_news_ = false;
  uint64_t rewinds_seen_ = 0;
  Revision sought_;
  bool wide_ = false;
  placement::Fleet fleet_;
  std::optional<placement::Mirror> mirror_;
  int failures_ = 0;
  placement::Instant retry_at_;
};

}  // namespace keelson::hub
