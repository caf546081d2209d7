// tools/drill/engine/reader.h (internal): the Arguments that a drill's YAML is read through.
#pragma once
#include "api/yaml/yaml.h"
#include "tools/drill/engine/script.h"

namespace keelson::drill {

// What all the mappings of one file share.
struct Reading {
  const Registry& registry;
  Script& script;
  std::string file;
  Path folder;
  std::set<std::pair<int, std::string>> mistakes;  // By line.
  std::set<std::pair<std::string, std::string>> declared;

  void note(int line, std::string_view why);
};

// A value with its place in the file. Both must outlive it.
struct Placed {
  const Json& value;
  const yaml::Outline& outline;

  // What came through an alias has the place of the alias.
  [[nodiscard]] Placed operator[](const std::string& key) const;
  [[nodiscard]] std::vector<Placed> items() const;
};

class Reader final : public Arguments {
 public:
  // `what` names the mapping in messages. A value that is no mapping is the member `shorthand`.
  Reader(Reading& reading, const Placed& placed, std::string what, std::string shorthand = {});
  // Notes each member that nobody has asked for.
  void finish();

  [[nodiscard]] std::optional<Placed> member(std::string_view name, bool required = false);
  [[nodiscard]] std::vector<Placed> list(std::string_view name, bool required = false);

  bool has(std::string_view name) override;
  std::string text(std::string_view name, std::optional<std::string> fallback = {}) override;
  std::string choice(std::string_view name, const Words& choices) override;
  Words words(std::string_view name, std::optional<Words> fallback = {}) override;
  std::map<std::string, std::string> texts(std::string_view name) override;
  bool flag(std::string_view name, bool fallback = false) override;
  std::int64_t number(std::string_view name, std::int64_t least, std::int64_t most,
                      std::optional<std::int64_t> fallback = {}) override;
  Duration duration(std::string_view name, std::optional<Duration> fallback = {}) override;
  Interval interval(std::string_view name, std::optional<Duration> fallback = {}) override;
  Json json(std::string_view name) override;
  Path path(std::string_view name) override;
  std::string actor(std::string_view name = "actor",
                    const std::vector<Ability>& needs = {}) override;
  Words actors(std::string_view name, const std::vector<Ability>& needs = {}) override;
  Condition condition(std::string_view name) override;
  std::vector<Step> steps(std::string_view name) override;
  Manifests manifests() override;
  void declare(const std::string& what, const std::string& value) override;
  void use(std::string_view name, const std::string& what, const std::string& value) override;
  void each(std::string_view name, const std::string& what,
            absl::FunctionRef<void(Arguments&)> read) override;
  void need(const std::string& what, const std::string& otherwise) override;
  void refuse(std::string_view name, std::string why) override;

 private:
  [[nodiscard]] std::string word(const Placed& placed, std::string_view name);
  void check_actor(std::string_view name, const std::string& actor,
                   const std::vector<Ability>& needs);
  [[nodiscard]] std::optional<Step> step(const Placed& placed);

  Reading& reading_;
  const Placed placed_;
  const std::string what_;
  const std::string shorthand_;
  std::set<std::string> asked_;
};

}  // namespace keelson::drill
