// controllers/runtime/binding.h: one controller, tied to the caches that it declared.
//
// It answers what both real passes and previews ask: whom a change wakes, and what the plan for an
// object is. With an overlay, the answers are about the world that the overlay imagines.
#pragma once
#include <atomic>
#include <memory>
#include <vector>

#include "controllers/runtime/event_recorder.h"
#include "controllers/runtime/inert_namespaces.h"
#include "controllers/runtime/overlay.h"
#include "controllers/runtime/runtime.h"
#include "controllers/runtime/schedule.h"
#include "controllers/runtime/watchdog.h"

namespace keelson::controllers {

// What the controllers of one runtime share.
struct Services {
  Services(resource::Client& api, const RuntimeOptions& chosen, CacheListener& listener,
           const std::vector<Consumer>& consumers)
      : client(api), options(chosen), informers(api, listener, consumers) {}

  resource::Client& client;
  const RuntimeOptions& options;
  Informers informers;
  Commits commits{client};
  EventRecorder events{commits, *options.clock};
  InertNamespaces inert{client};
  Watchdog watchdog;
  // Rises at each pause and resumption, so it is odd while paused. A plan runs only in the epoch in
  // which it was made.
  std::atomic<uint64_t> epoch = 0;
  std::atomic<bool> halted = false;
  // Counts commits that failed but may have taken effect, and those that the caches now account
  // for.
  std::atomic<uint64_t> doubts = 0;
  std::atomic<uint64_t> doubts_settled = 0;

  [[nodiscard]] bool may_act(uint64_t since) const {
    return !halted && epoch == since && since % 2 == 0;
  }
  // Waits for the caches to catch up, if a commit's outcome has been unknown since they last did.
  [[nodiscard]] Result<> settle_doubts(Duration limit);
  // Calls `RuntimeOptions::on_step`. False if the runtime has halted.
  [[nodiscard]] bool announce(Moment moment, const PlannedStep& step);
};

[[nodiscard]] PlannedStep describe(const std::string& controller, const Object* subject,
                                   const Step& step);

// The circumstances in which a plan was made. It runs only while they last.
struct Tenure {
  uint64_t epoch = 0;
  Revision term;  // Zero for a controller that needs no leadership.
};

// Callable from any thread. It turns the controller's exceptions into errors.
class Binding {
 public:
  // All three must outlive it.
  Binding(size_t place, Reconciler& controller, const Setup& setup, Bookkeeping books,
          Services& services);

  [[nodiscard]] size_t place() const { return place_; }
  [[nodiscard]] const std::string& name() const { return controller_.name(); }
  [[nodiscard]] const Setup& setup() const { return setup_; }
  [[nodiscard]] const Input& subject_input() const { return setup_.inputs.front(); }
  [[nodiscard]] const Bookkeeping& books() const { return books_; }
  [[nodiscard]] Services& services() const { return services_; }
  [[nodiscard]] Readers& readers(Overlay* overlay) {
    return overlay != nullptr ? overlay->readers(place_) : readers_;
  }

  [[nodiscard]] Tenure tenure() const { return {services_.epoch, term_}; }
  [[nodiscard]] bool may_act(const Tenure& tenure) const;
  // False if the controller needs no leadership, or is in this term already.
  [[nodiscard]] bool enter_term(Revision term);

  [[nodiscard]] bool has_filled_caches() const;
  [[nodiscard]] std::vector<Item> all_items(Overlay* overlay = nullptr) const;
  // Appends the items that a change to `input` wakes.
  void route(const Input& input, const Cache& cache, const Change& change, Overlay* overlay,
             std::vector<Item>& woken);
  // Null if the item is gone, or is not for this controller to act on.
  [[nodiscard]] Result<ObjectPtr> subject_of(const Item& item, Overlay* overlay = nullptr);

  [[nodiscard]] Result<Schedule> decide(const Item& item, const Object& subject,
                                        Overlay* overlay = nullptr);
  [[nodiscard]] Result<> perform(const std::any& action, const Object* subject);
  // What the controller has tagged for owners that the store does not hold.
  [[nodiscard]] Result<std::vector<Tagged<std::any>>> find_strays(Overlay* overlay = nullptr);
  void forget(const Metadata& last);

 private:
  const size_t place_;
  Reconciler& controller_;
  const Setup& setup_;
  const Bookkeeping books_;
  Services& services_;
  const leader::Leadership* const leadership_;  // Null if it needs none.
  std::atomic<Revision> term_;
  Readers readers_;
};

[[nodiscard]] inline const Cache& view_of(const Cache& cache, const Overlay* overlay) {
  return overlay != nullptr ? overlay->view_of(cache) : cache;
}
void view_of(Cache&&, const Overlay*) = delete;

}  // namespace keelson::controllers
