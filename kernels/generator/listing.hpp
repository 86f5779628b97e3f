#pragma once

// A program on its way to source code. Its statements are text already, but the numbers that may
// differ from one layer to the next stand apart, so that layers can share a loop.

#include <charconv>
#include <concepts>
#include <string>
#include <string_view>
#include <vector>

#include "kernels/fused/operations.hpp"

namespace flowgpu::kernels::generator {

struct Argument {
    enum class Kind : std::uint8_t {
        number,
        slot,     ///< of the tile program, before it has a place in shared memory
        table,    ///< a position in Listing::tables
        variable  ///< a position in Listing::variables
    };

    Kind kind;
    int value;
};

/// Text in which each '@' stands for the next argument.
struct Expression {
    std::string text;
    std::vector<Argument> arguments;

    void append(std::string_view more) { text += more; }
    void append(Argument argument) {
        text += '@';
        arguments.push_back(argument);
    }
    void append(const Expression& more) {
        text += more.text;
        arguments.insert(arguments.end(), more.arguments.begin(), more.arguments.end());
    }
    /// Numbers become literals, whatever the locale.
    template <class Number>
        requires std::is_arithmetic_v<Number>
    void append(Number value) {
        if constexpr (std::same_as<Number, bool>) {
            text += value ? "true" : "false";
        } else {
            char digits[32];
            text.append(digits, std::floating_point<Number>
                                    ? scientific(digits, value)
                                    : std::to_chars(digits, std::end(digits), value).ptr);
        }
    }

private:
    static char* scientific(char (&digits)[32], double value) {
        return std::to_chars(digits, std::end(digits), value, std::chars_format::scientific).ptr;
    }
};

/// The parts, one after another.
template <class... Parts>
Expression code(const Parts&... parts) {
    Expression expression;
    (expression.append(parts), ...);
    return expression;
}

/// The parts, with commas between them.
template <class First, class... Rest>
Expression listed(const First& first, const Rest&... rest) {
    return code(first, code(", ", rest)...);
}

/// Numbers as the contents of an array.
template <class Numbers>
std::string literals(const Numbers& numbers) {
    Expression all;
    int count = 0;
    for (const auto number : numbers)
        all.append(code(count++ % 16 == 0 ? "\n    " : " ", number, ","));
    return count == 0 ? "0" : all.text;
}

inline Argument number(int value) { return {Argument::Kind::number, value}; }
inline Argument variable(int index) { return {Argument::Kind::variable, index}; }
inline Expression slot(int index) {
    return index == none ? code("none") : code(Argument{Argument::Kind::slot, index});
}

/// A thread's share of a hidden layer: Columns of 8 units, Halves of 16, or 32 of its signs.
enum class Variable : std::uint8_t { columns, halves, signs };

struct Statement {
    Expression code;
    int cost = 0;               ///< about how many instructions it compiles to
    int registers = 0;          ///< about how many it needs, besides its variables'
    int target = none;          ///< the variable that `code` is the new value of
    int nesting = 0;            ///< 1 if it opens the loop of a root search, and -1 if it closes it
    int trips = 1;              ///< of the loops inside it
    bool then_barrier = false;  ///< the lanes of the warp wait for each other after it
};

struct Listing {
    std::vector<Statement> statements;
    int prologue = 0;  ///< how many of them
    std::vector<Variable> variables;
    std::vector<std::vector<int>> tables;  ///< of slots

    Argument table(std::vector<int> slots) {
        tables.push_back(std::move(slots));
        return {Argument::Kind::table, static_cast<int>(tables.size()) - 1};
    }

    int declare(Variable kind) {
        variables.push_back(kind);
        return static_cast<int>(variables.size()) - 1;
    }

    /// Calls `function(slot)` for each slot that a statement names, itself or in a table.
    template <class Function>
    void for_each_slot(const Statement& statement, Function function) const {
        for (const Argument& argument : statement.code.arguments) {
            if (argument.kind == Argument::Kind::slot) function(argument.value);
            if (argument.kind != Argument::Kind::table) continue;
            for (const int member : tables[argument.value]) function(member);
        }
    }
};

/// What the generator chooses for a program, and what it is given.
struct Design {
    bool wide;   ///< the program is in float64, apart from its narrow operations
    bool rough;  ///< products may round their operands to 10 bits
    int rows;    ///< of a warp: 16 or 32
    bool ring;   ///< the weights pass through shared memory

    /// How many rows a thread has in a Variable.
    [[nodiscard]] int own() const { return rows / 8; }
    [[nodiscard]] int registers_of(Variable kind) const {
        return kind == Variable::signs ? 1 : (kind == Variable::halves ? 5 : 2) * own();
    }
    [[nodiscard]] bool is_double(const Op& op) const { return wide && !op.narrow; }
    [[nodiscard]] const char* type_of(const Op& op) const {
        return is_double(op) ? "double" : "float";
    }
};

}  // namespace flowgpu::kernels::generator
