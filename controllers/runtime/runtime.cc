#include "controllers/runtime/runtime.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <set>
#include <shared_mutex>

#include "controllers/leader/leadership.h"
#include "controllers/runtime/guarded_call.h"
#include "controllers/runtime/runner.h"
#include "controllers/runtime/simulation.h"

namespace keelson::controllers {
namespace {

// Outlives the runtime, in the hands of a controller.
class RunnerLink final : public Waker::Target {
 public:
  void wake(const Key* key) override {
    const std::shared_lock lock(mutex_);
    if (runner_ != nullptr) runner_->wake(key);
  }
  void point_to(Runner* runner) {
    const std::unique_lock lock(mutex_);
    runner_ = runner;
  }

 private:
  std::shared_mutex mutex_;
  Runner* runner_ = nullptr;
};

struct Member {
  std::shared_ptr<Reconciler> controller;
  std::shared_ptr<RunnerLink> link = std::make_shared<RunnerLink>();
  Setup setup{Waker(link)};
};

// Caches are shared, so one controller's exception must not reach them.
template <typename T, typename Argument>
void contain_exceptions(std::function<T(const Argument&)>& function, const std::string& name) {
  if (!function) return;
  function = [inner = std::move(function), name](const Argument& argument) {
    auto result = guarded_call([&]() -> Result<T> { return inner(argument); });
    if (!result) spdlog::error("controller {}: in an index: {}", name, result.error().message);
    return std::move(result).value_or(T{});
  };
}

// It goes into metrics' labels and conditions' types.
bool is_plain_name(std::string_view name) {
  return !name.empty() &&
         name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-.") == std::string_view::npos;
}

Result<> set_up(Member& member) {
  const std::string& name = member.controller->name();
  Setup& setup = member.setup;
  KEELSON_TRY(guarded_call([&]() -> Result<> {
    member.controller->declare_subject(setup);
    member.controller->setup(setup);
    return {};
  }));
  if (setup.workers < 1 || setup.max_passes < 1 || setup.min_backoff <= Duration() ||
      setup.max_backoff < setup.min_backoff) {
    return fail(Code::invalid_argument,
                "controller {} needs at least one worker and one pass, and 0 < min_backoff <= "
                "max_backoff",
                name);
  }
  for (Input& input : setup.inputs) {
    if (const auto matcher = resource::Matcher::parse(input.selection); !matcher) {
      return fail(Code::invalid_argument, "controller {}: {}", name, matcher.error().message);
    }
    contain_exceptions(input.keep, name);
    for (auto& [index, values] : input.indexes) contain_exceptions(values, name);
  }
  return {};
}

class ControllerRuntime final : public Runtime, private CacheListener {
 public:
  ControllerRuntime(std::deque<Member> members, RuntimeOptions options)
      : members_(std::move(members)), options_(std::move(options)) {}

  ~ControllerRuntime() override {
    if (!services_) return;
    services_->halted = true;
    for (Member& member : members_) member.link->point_to(nullptr);
    services_->watchdog.stop_all();
    services_->informers.stop();
    for (const auto& runner : runners_) runner->stop();
    services_->commits.wait_for_all();
  }

  std::vector<Json> definitions() const override {
    std::vector<Json> all;
    std::set<const Shape*> defined;
    for (const Member& member : members_) {
      for (const Shape* shape : member.setup.shapes) {
        if (!shape->is_foreign() && defined.insert(shape).second)
          all.push_back(shape->definition());
      }
    }
    return all;
  }

  Result<> start(resource::Client& client) override {
    if (services_) return fail(Code::failed_precondition, "the runtime has been started already");
    std::vector<Consumer> consumers;
    for (size_t place = 0; place < members_.size(); ++place) {
      for (const Input& input : members_[place].setup.inputs) consumers.push_back({place, &input});
    }
    services_ =
        std::make_unique<Services>(client, options_, static_cast<CacheListener&>(*this), consumers);
    for (size_t place = 0; place < members_.size(); ++place) {
      Member& member = members_[place];
      bindings_.push_back(std::make_unique<Binding>(place, *member.controller, member.setup,
                                                    books_for(place), *services_));
      runners_.push_back(std::make_unique<Runner>(*bindings_.back()));
      member.link->point_to(runners_.back().get());
    }
    if (runs_passes()) {
      for (Member& member : members_) {
        KEELSON_TRY(guarded_call([&] { return member.controller->start(); }));
      }
    }
    begin_term();
    if (options_.mode != RuntimeOptions::Mode::manual) services_->informers.start_thread();
    return {};
  }

  Result<Preview> preview(const Proposal& proposal) override {
    return simulate(proposal, *services_, bindings_);
  }

  std::vector<ControllerStats> stats() const override {
    std::vector<ControllerStats> all;
    all.reserve(runners_.size());
    for (const auto& runner : runners_) all.push_back(runner->stats());
    return all;
  }

  void pause() override {
    const std::lock_guard lock(pause_mutex_);
    if (pauses_++ == 0) ++services_->epoch;
  }

  void resume() override {
    const std::lock_guard lock(pause_mutex_);
    if (--pauses_ > 0) return;
    if (const Result<> current = services_->informers.catch_up(catch_up_time); !current) {
      spdlog::warn("controllers: resuming with caches that are behind: {}",
                   current.error().message);
    }
    services_->inert.forget();
    ++services_->epoch;
    for (const auto& runner : runners_) {
      if (runner->has_begun()) runner->begin_round();
    }
  }

  void begin_term() override {
    const std::lock_guard lock(pause_mutex_);
    const auto term = options_.leadership != nullptr ? options_.leadership->term() : std::nullopt;
    if (!term) return;
    // The caches may yet lack the last leader's writes.
    ++services_->doubts;
    for (const auto& runner : runners_) {
      if (runner->binding().enter_term(term->number) && runner->has_begun()) runner->begin_round();
    }
  }

  Result<bool> turn() override {
    if (services_->halted) return false;
    KEELSON_TRY(services_->informers.catch_up(catch_up_time));
    for (size_t tried = 0; tried < runners_.size(); ++tried) {
      if (!runners_[turns_++ % runners_.size()]->run_one()) continue;
      services_->commits.wait_for_all();
      return true;
    }
    return false;
  }

  std::optional<Duration> next_timer() const override {
    std::optional<Duration> next;
    for (const auto& runner : runners_) {
      if (const auto own = runner->next_timer()) next = std::min(*own, next.value_or(*own));
    }
    return next;
  }

 private:
  static constexpr std::chrono::minutes catch_up_time{1};

  [[nodiscard]] bool runs_passes() const {
    return options_.mode != RuntimeOptions::Mode::plan_only;
  }

  // Two controllers of one kind must not fight over one condition.
  [[nodiscard]] Bookkeeping books_for(size_t place) const {
    const auto kind_of = [](const Member& member) {
      const Shape* shape = member.setup.inputs.front().shape;
      return shape != nullptr ? shape->type() : resource::Type();
    };
    const Member& member = members_[place];
    const bool is_first = &*std::ranges::find(members_, kind_of(member), kind_of) == &member;
    return {member.setup.finalizer,
            is_first ? "Reconciled" : member.controller->name() + "/Reconciled"};
  }

  void changed(const Cache& cache, std::span<const Applied> changes) override {
    for (const Consumer& consumer : cache.consumers()) {
      runners_[consumer.controller]->changed(*consumer.input, cache, changes);
    }
  }

  void listed(const Cache& cache, bool first) override {
    if (!first) services_->inert.forget();
    if (!runs_passes()) return;
    for (const Consumer& consumer : cache.consumers()) {
      Runner& runner = *runners_[consumer.controller];
      if (runner.has_begun() ? !first : runner.binding().has_filled_caches()) runner.begin_round();
    }
  }

  std::deque<Member> members_;
  const RuntimeOptions options_;
  std::unique_ptr<Services> services_;
  std::vector<std::unique_ptr<Binding>> bindings_;
  std::vector<std::unique_ptr<Runner>> runners_;
  std::mutex pause_mutex_;
  int pauses_ = 0;
  size_t turns_ = 0;
};

}  // namespace

Result<std::unique_ptr<Runtime>> Runtime::create(Controllers controllers, RuntimeOptions options) {
  std::deque<Member> members;
  std::set<std::string> names;
  for (std::shared_ptr<Reconciler>& controller : controllers) {
    if (!controller) return fail(Code::invalid_argument, "a controller is null");
    if (!is_plain_name(controller->name()) || !names.insert(controller->name()).second) {
      return fail(Code::invalid_argument,
                  "controller '{}' needs a name of its own, of a-z, 0-9, '-' and '.'",
                  controller->name());
    }
    Member& member = members.emplace_back();
    member.controller = std::move(controller);
    KEELSON_TRY(set_up(member));
  }
  return std::make_unique<ControllerRuntime>(std::move(members), std::move(options));
}

}  // namespace keelson::controllers
