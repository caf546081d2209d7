// tools/drill/engine/stage.h: the Drill that a round runs on, with what the standard steps need
// beyond that interface: the load, the faults in force, and the links.
#pragma once
#include <list>

#include "tools/drill/engine/script.h"

namespace keelson::drill {

// Ends a round whose verdicts already say why.
[[nodiscard]] tl::unexpected<Error> already_judged();

// What it adds to Drill is for the round's thread, but for `variable`, `load` and `give`.
class Stage final : public Drill {
 public:
  // All of these must outlive it.
  Stage(const Script& script, const Registry& registry, Lab& lab, History& history,
        std::uint64_t seed, std::stop_token stop);
  ~Stage() override;
  [[nodiscard]] static Stage& of(Drill& drill) { return static_cast<Stage&>(drill); }

  [[nodiscard]] const Script& script() const { return script_; }
  [[nodiscard]] const Registry& registry() const { return registry_; }
  [[nodiscard]] History& history() { return history_; }
  [[nodiscard]] Result<Json> variable(const std::string& name, const std::string& from);

  [[nodiscard]] Result<> start_load();
  [[nodiscard]] Load* load() const { return load_.get(); }
  [[nodiscard]] Load* load_on(const Actor& actor) const;  // Null unless it goes to this one.
  [[nodiscard]] Result<> await_writes(std::int64_t count);

  // Records a fault that has just been injected. It is in force until `lift` calls `undo`.
  void inflict(const std::string& kind, Actor& actor, std::string text,
               std::function<Result<>()> undo);
  // Lifts the faults of these kinds, the latest first, and times the recovery. No kinds means all,
  // and no actor everyone.
  [[nodiscard]] Result<> lift(const Words& kinds = {}, const Actor* actor = nullptr);
  [[nodiscard]] bool suffers(const Actor& actor, std::string_view kind = {}) const;
  // Waits, unless a fault stands in the way, until the load's writes succeed again.
  [[nodiscard]] Result<> await_recovery(const Actor& actor, const std::string& kind, Elapsed since);
  // Puts the links between the two in `state` until the returned call. An empty `other` is
  // everyone.
  [[nodiscard]] std::function<void()> cut(std::string one, std::string other, LinkState state);
  [[nodiscard]] bool has_link(const std::string& one, const std::string& other) const;

  // Fails if the drill has been interrupted, or an actor has ended with an error by itself.
  [[nodiscard]] Result<> check_actors();
  // Repeats `call` for as long as a running actor answers that it is unavailable.
  [[nodiscard]] Result<> until_answered(const Actor& actor, absl::FunctionRef<Result<>()> call);
  void give(Verdict verdict);  // One that passes is reported once, however often it is given.
  // Waits for the expectation, and judges it.
  [[nodiscard]] Result<> expect(const Expectation& expectation);

  Lab& lab() override { return lab_; }
  [[nodiscard]] Path shared() const override { return lab_.path() / "shared"; }
  [[nodiscard]] std::uint64_t seed() const override { return seed_; }
  std::mt19937_64& random() override { return random_; }
  [[nodiscard]] std::stop_token stop_token() const override { return stop_; }
  Actor& actor(std::string_view name) override;
  std::vector<Actor*> actors() override;
  Result<std::uint16_t> port(const std::string& name) override;
  Result<net::Endpoint> link(const std::string& from, const std::string& to) override;
  Result<Json> expand(Json value, const std::string& from = {}) override;
  Result<Words> expand_words(Words words, const std::string& from = {}) override;
  [[nodiscard]] Words keelson(const Words& arguments) const override;
  [[nodiscard]] Words workload(const std::string& name, const Words& arguments) const override;
  Result<std::string> run(Command command, Duration patience = default_patience) override;
  Result<> sleep(Duration length) override;
  Result<> retry(absl::FunctionRef<Result<>()> attempt,
                 Duration patience = default_patience) override;
  void say(std::string text) override;
  std::function<void()> begin_fault(std::string kind, std::string actor, std::string text) override;
  void judge(std::string claim, std::optional<std::string> failure) override;
  void save(const std::string& name, Json value) override;
  [[nodiscard]] Json saved() const override;

 private:
  using Ends = std::pair<std::string, std::string>;
  struct Fault {
    std::string kind;
    Actor* actor = nullptr;
    std::function<void()> end;
    std::function<Result<>()> undo;
  };

  void* find_state(std::type_index type, std::shared_ptr<void> (*make)()) override;
  [[nodiscard]] Result<net::Endpoint> open_link(const Ends& ends, net::Endpoint listen,
                                                const net::Endpoint& target);
  [[nodiscard]] static bool covers(const Ends& cut, const Ends& link);
  void apply_cuts();

  const Script& script_;
  const Registry& registry_;
  Lab& lab_;
  History& history_;
  const std::uint64_t seed_;
  const std::stop_token stop_;
  std::mt19937_64 random_;
  std::vector<std::unique_ptr<Actor>> actors_;
  std::vector<Fault> faults_;

  mutable std::recursive_mutex mutex_;  // Guards the members from here to the load's.
  std::map<std::string, std::uint16_t> ports_;
  std::map<Ends, std::unique_ptr<Proxy>> links_;
  std::list<std::pair<Ends, LinkState>> cuts_;
  std::map<std::uint64_t, Span> open_faults_;
  std::uint64_t faults_begun_ = 0;
  std::set<std::string> upheld_;
  Json saved_ = Json::object();
  std::map<std::type_index, std::shared_ptr<void>> states_;

  std::unique_ptr<Kv> load_kv_;
  std::unique_ptr<Load> load_;
};

}  // namespace keelson::drill
