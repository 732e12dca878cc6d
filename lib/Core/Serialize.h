#pragma once

#include <array>
#include <functional>
#include <optional>
#include <stdexcept>
#include <string>
#include <tuple>
#include <utility>

// Plain data to bytes and back, for one build of the program. Aggregates are taken apart by
// structured bindings, so that a new field cannot be forgotten. A pointer is stored as the `name`
// of what it points to, and found again by that type's `lookUp`.
namespace cuperf {
namespace reflection {

constexpr size_t kMaxFields = 48;

template <size_t> struct AnyField {
  template <class Field> operator Field() const;
};

template <class Aggregate, size_t... Index>
constexpr size_t countFields(std::index_sequence<Index...>) {
  if constexpr (requires { Aggregate{AnyField<Index>{}...}; })
    return sizeof...(Index);
  else
    return countFields<Aggregate>(std::make_index_sequence<sizeof...(Index) - 1>());
}

constexpr size_t countNames(std::string_view list) {
  size_t count = 1;
  for (const char c : list)
    count += c == ',';
  return count;
}

// One case for the list of names, then one for each of its tails.
#define CUPERF_CASES(...)                                                                          \
  if constexpr (kCount == countNames(#__VA_ARGS__)) {                                              \
    auto &[__VA_ARGS__] = value;                                                                   \
    visit(__VA_ARGS__);                                                                            \
  }                                                                                                \
  CUPERF_TAIL(__VA_ARGS__)
#define CUPERF_TAIL(first, ...) __VA_OPT__(CUPERF_CASES_LATER CUPERF_CALL(__VA_ARGS__))
#define CUPERF_CASES_LATER() CUPERF_CASES
#define CUPERF_CALL ()
#define CUPERF_RESCAN(...) __VA_ARGS__
#define CUPERF_RESCAN_4(...) CUPERF_RESCAN(CUPERF_RESCAN(CUPERF_RESCAN(CUPERF_RESCAN(__VA_ARGS__))))
#define CUPERF_RESCAN_16(...)                                                                      \
  CUPERF_RESCAN_4(CUPERF_RESCAN_4(CUPERF_RESCAN_4(CUPERF_RESCAN_4(__VA_ARGS__))))

template <class Aggregate, class Visit> void visitFields(Aggregate &value, Visit &visit) {
  constexpr size_t kCount =
      countFields<std::remove_const_t<Aggregate>>(std::make_index_sequence<kMaxFields + 1>());
  static_assert(kCount > 0 && kCount <= kMaxFields);
  CUPERF_RESCAN_16(CUPERF_RESCAN_16(CUPERF_RESCAN_16(
      CUPERF_CASES(a0, a1, a2, a3, a4, a5, a6, a7, b0, b1, b2, b3, b4, b5, b6, b7, c0, c1, c2, c3,
                   c4, c5, c6, c7, d0, d1, d2, d3, d4, d5, d6, d7, e0, e1, e2, e3, e4, e5, e6, e7,
                   f0, f1, f2, f3, f4, f5, f6, f7))))
}

template <class Type, template <class...> class Template> constexpr bool kIs = false;
template <template <class...> class Template, class... Arguments>
constexpr bool kIs<Template<Arguments...>, Template> = true;

template <class Type>
concept Number = std::is_arithmetic_v<Type> || std::is_enum_v<Type>;
template <class Type>
concept TupleLike = requires { std::tuple_size<Type>::value; };
template <class Type>
concept Container = requires(Type value) { value.begin(), value.size(); };

} // namespace reflection

class ByteWriter {
public:
  template <class... Values> void operator()(const Values &...values) { (write(values), ...); }

  std::string bytes;

private:
  template <class Value> void write(const Value &value) {
    using namespace reflection;
    if constexpr (Number<Value>) {
      bytes.append(reinterpret_cast<const char *>(&value), sizeof value);
    } else if constexpr (kIs<Value, std::basic_string> || kIs<Value, std::basic_string_view>) {
      write(value.size());
      bytes += value;
    } else if constexpr (std::is_pointer_v<Value>) {
      write(value ? std::string(value->name) : "");
    } else if constexpr (kIs<Value, std::optional>) {
      write(value.has_value());
      if (value)
        write(*value);
    } else if constexpr (TupleLike<Value>) {
      std::apply(*this, value);
    } else if constexpr (Container<Value>) {
      write(value.size());
      for (const typename Value::value_type &item : value)
        write(item);
    } else if constexpr (!kIs<Value, std::function>) {
      visitFields(value, *this);
    }
  }
};

class ByteReader {
public:
  explicit ByteReader(std::string_view bytes) : rest_(bytes) {}

  /// Throws std::out_of_range where the bytes end too soon.
  template <class... Values> void operator()(Values &...values) { (read(values), ...); }

private:
  std::string_view take(size_t count) {
    if (count > rest_.size())
      throw std::out_of_range("stored data ends too soon");
    return std::exchange(rest_, rest_.substr(count)).substr(0, count);
  }

  template <class Value> Value next() {
    Value value{};
    read(value);
    return value;
  }

  template <class Value> void read(Value &value) {
    using namespace reflection;
    if constexpr (Number<Value>) {
      take(sizeof value).copy(reinterpret_cast<char *>(&value), sizeof value);
    } else if constexpr (kIs<Value, std::basic_string>) {
      value = take(next<size_t>());
    } else if constexpr (std::is_pointer_v<Value>) {
      value = nullptr;
      if (const auto name = next<std::string>(); !name.empty())
        lookUp(name, value);
    } else if constexpr (kIs<Value, std::optional>) {
      value = next<bool>() ? Value(next<typename Value::value_type>()) : std::nullopt;
    } else if constexpr (TupleLike<Value>) {
      std::apply(*this, value);
    } else if constexpr (Container<Value>) {
      value.clear();
      for (auto count = next<size_t>(); count > 0; --count)
        if constexpr (requires { typename Value::mapped_type; })
          value.insert(next<std::pair<typename Value::key_type, typename Value::mapped_type>>());
        else
          value.insert(value.end(), next<typename Value::value_type>());
    } else {
      visitFields(value, *this);
    }
  }

  std::string_view rest_;
};

template <class... Values> std::string serialize(const Values &...values) {
  ByteWriter writer;
  writer(values...);
  return std::move(writer.bytes);
}

} // namespace cuperf
