"""Each parsed language: what it defines, how its symbols are qualified, and its doc pairs."""

import re
import textwrap
from dataclasses import dataclass

import pytest

from p3fusion.source import MAX_CHUNK_SIZE, chunk_source
from p3fusion.training.doc_pairs import mine_pairs

DOC = "Adds up the cart."


@dataclass
class Sample:
    """A file whose function `total` has the doc comment DOC and the statement at BODY."""

    path: str
    symbol: str
    defines: str
    text: str
    statement: str = "add(price, tax, discount, shipping, currency, NUMBER);"

    def with_statements(self, count):
        body = [self.statement.replace("NUMBER", str(number)) for number in range(count)]
        return re.sub(
            r"(?m)^( *)BODY$",
            lambda match: textwrap.indent("\n".join(body), match[1]),
            textwrap.dedent(self.text).lstrip(),
        )


CALL = Sample.statement.removesuffix(";")
SCRIPT = """
    const fs = require("fs");
    export const LIMIT = 3;
    const round = (x) => x;
    exports.tax = function () {};
    Cart.prototype.clear = function () {};
    describe("cart", () => { const local = 1; });
    export class Cart {
      onPay = () => {};
      /**
       * Adds up the cart. Slowly.
       * @param a a number
       */
      @cached
      total(a) {
        BODY
      }
    }
"""
SCRIPT_NAMES = "LIMIT round tax clear Cart onPay total"
TYPED = (
    SCRIPT + "    interface Item { price(): number }\n    type Id = string;\n    enum Kind { A }\n"
)
SAMPLES = {
    "bash": Sample("a.sh", "total", "LIMIT total", """
        LIMIT=3

        # Adds up the cart.
        total() {
          local sum=0
          BODY
        }
        """, "add price tax discount shipping currency NUMBER"),
    "c": Sample("a.c", "total", "LIMIT Item on_pay rate total", """
        #define LIMIT 3
        typedef struct { int price; } Item;
        typedef void (*on_pay)(int);
        static int rate = 2;
        int declared_only(void);

        /* Adds up the cart. */
        static int *
        total(int a) {
          int local = 0;
          BODY
        }
        """),
    "cpp": Sample("a.h", "shop.Cart.total", "Cart operator[] Id total", """
        namespace shop {
        SHOP_NAMESPACE_BEGIN
        class SHOP_API Cart {
          int& operator[](int i) { return x; }
          using Id = int;
        };

        /// @brief Adds up the cart.
        template <class T>
        int Cart::total(T a) {
          BODY
        }
        }
        """),
    "csharp": Sample("a.cs", "Cart.total", "Item Cart Count total", """
        namespace Shop;
        record Item(int Price);
        class Cart {
          public int Count { get; }
          /// <summary>
          /// Adds up the <see cref="cart"/>.
          /// </summary>
          [Pure]
          public int total(int a) {
            BODY
          }
        }
        """),
    "elixir": Sample("a.ex", "Shop.Cart.total", "Cart empty twice total", '''
        defmodule Shop.Cart do
          defp empty, do: []
          defmacro twice(x), do: x

          @doc """
          Adds up the cart.
          """
          @spec total(t) :: integer
          def total(a) when is_list(a) do
            BODY
          end
        end
        ''', CALL),
    "go": Sample("a.go", "Cart.total", "Limit Cart total", """
        package shop

        const Limit = 3
        type Cart[T any] struct{}

        // Adds up the cart.
        func (c *Cart[T]) total() {
          var local = 1
          BODY
        }
        """, CALL),
    "haskell": Sample("a.hs", "total", "Item Priced price total", """
        module Shop where
        data Item = Item
        class Priced a where
          price :: a -> Int

        -- | Adds up the cart.
        total :: Int -> IO ()
        total a = do
          BODY
        """, "add price tax discount shipping currency NUMBER"),
    "java": Sample("A.java", "Cart.total", "Cart LIMIT Item total", """
        class Cart {
          static final int LIMIT = 3;
          record Item(int price) {}
          /**
           * Adds up the {@link cart}.
           *
           * @return the sum
           */
          @Override
          public int total() {
            BODY
          }
        }
        """),
    "javascript": Sample("a.js", "Cart.total", SCRIPT_NAMES, SCRIPT),
    "kotlin": Sample("a.kt", "Cart.total", "LIMIT Id Cart total", """
        const val LIMIT = 3
        typealias Id = String
        class Cart {
          /** Adds up the cart. */
          @JvmName("sum")
          fun total(a: Int) {
            val local = 1
            BODY
          }
        }
        """, CALL),
    "lua": Sample("a.lua", "M.total", "M round tax total", """
        local json = require("json")
        local M = {}
        local function round(x) return x end
        function M:tax() end

        --- Adds up the cart.
        ---@param a number
        M.total = function(a)
          BODY
        end
        """, CALL),
    "php": Sample("a.php", "Cart.total", "Priced Cart LIMIT total", """
        <?php
        trait Priced {}
        class Cart {
          const LIMIT = 3;
          /** Adds up the cart. */
          #[Pure]
          public function total($a) {
            BODY
          }
        }
        """),
    "python": Sample("a.py", "Cart.total", "LIMIT Cart total", '''
        LIMIT: int = 3

        class Cart:
            @cached
            async def total(self):
                """Adds up
                the cart.

                Slowly.
                """
                local = 1
                BODY
        ''', CALL),
    "ruby": Sample("a.rb", "Shop.Cart.total", "Shop Cart LIMIT empty? total", """
        module Shop
          class Cart
            LIMIT = 3
            def self.empty?; end

            # Adds up the cart.
            def total(a)
              BODY
            end
          end
        end
        """, CALL),
    "rust": Sample("a.rs", "Cart.total", "LIMIT twice Cart total", """
        const LIMIT: u8 = 3;
        macro_rules! twice { () => {} }
        cfg_shop! {
            pub struct Cart<T>(T);
        }
        impl<T> Priced for Cart<T> {
            /// Adds up the `cart`.
            #[inline]
            fn total(&self) {
                BODY
            }
        }
        """),
    "scala": Sample("a.scala", "Cart.total", "Priced Cart limit +: total", """
        trait Priced
        object Cart {
          val limit = 3
          def +:(a: Int) = a

          /** Adds up the cart. */
          def total(a: Int) = {
            BODY
          }
        }
        """, CALL),
    "swift": Sample("a.swift", "Cart.total", "Priced price count total", """
        protocol Priced { func price() }
        extension Cart {
          var count: Int { 1 }
          /// Adds up the cart.
          /// - Parameter a: a number
          @discardableResult
          func total(a: Int) {
            BODY
          }
        }
        """, CALL),
    "tsx": Sample("a.tsx", "Cart.total", f"{SCRIPT_NAMES} Item price Id Kind", TYPED,
        "add(<Row price={price} tax={tax} number={NUMBER} />);"),
    "typescript": Sample("a.ts", "Cart.total", f"{SCRIPT_NAMES} Item price Id Kind", TYPED),
    "zig": Sample("a.zig", "Cart.total", "limit Cart total", """
        const std = @import("std");
        const limit = 3;
        pub const Cart = struct {
            /// Adds up the cart.
            pub fn total() void {
                BODY
            }
        };
        """),
}  # fmt: skip

each_language = pytest.mark.parametrize("language", SAMPLES)


@each_language
def test_every_definition_is_listed_and_no_local_variable(language):
    sample = SAMPLES[language]
    chunks = chunk_source(sample.path, sample.with_statements(1))
    assert {chunk.language for chunk in chunks} == {language}
    assert [name for chunk in chunks for name in chunk.defines] == sample.defines.split()


@each_language
def test_long_function_is_split_at_statements_under_its_qualified_name(language):
    sample = SAMPLES[language]
    chunks = [c for c in chunk_source(sample.path, sample.with_statements(90)) if "price" in c.text]
    head, *rest = [chunk for chunk in chunks if re.search(r"\badd\b", chunk.text)]
    assert "Adds up" in head.text
    assert "total" in head.defines
    assert len(rest) >= 2
    assert {(chunk.symbol, chunk.defines) for chunk in rest[:-1]} == {(sample.symbol, ())}
    assert all(len(chunk.text) <= MAX_CHUNK_SIZE for chunk in chunks)


@each_language
def test_doc_pair_is_the_first_sentence_and_the_function_without_its_doc(language):
    (pair,) = mine_pairs(language, SAMPLES[language].with_statements(2))
    assert pair.query == DOC
    assert "total" in pair.code
    assert len(re.findall(r"\badd\b", pair.code)) == 2
    assert "Adds" not in pair.code


@each_language
def test_doc_pair_is_found_in_a_method_out_of_its_class(language):
    text = SAMPLES[language].with_statements(2)
    (pair,) = mine_pairs(language, text)
    rows = text.split("\n")
    name = max(n for n, row in enumerate(rows) if re.search(r"\btotal\b", row))
    doc = next(n for n, row in enumerate(rows) if "Adds up" in row)
    first = min(name - 1, doc - (rows[doc - 1].strip() in ("/**", "/// <summary>", '@doc """')))
    last = max(n for n, row in enumerate(rows) if re.search(r"\badd\b", row))
    last += language not in ("python", "haskell")
    assert mine_pairs(language, "\n".join(rows[first : last + 1])) == [pair]


@pytest.mark.parametrize(
    "doc", ["Constructor.", "TODO: make this faster one day", "{@inheritDoc} and more words", ""]
)
def test_comment_that_describes_nothing_gives_no_pair(doc):
    assert (
        mine_pairs(
            "java", SAMPLES["java"].with_statements(2).replace("Adds up the {@link cart}.", doc)
        )
        == []
    )


def test_trivial_function_and_unparsed_language_give_no_pair():
    assert mine_pairs("python", 'def f():\n    """Return the one value."""\n    return 1\n') == []
    assert mine_pairs("markdown", SAMPLES["python"].with_statements(2)) == []


@pytest.mark.parametrize(
    ("path", "text", "language"),
    [
        ("bin/deploy", "#!/usr/bin/env -S python3.12 -u\nx = 1\n", "python"),
        ("bin/deploy", "#!/bin/sh\n", "bash"),
        ("Rakefile", "task :a\n", "ruby"),
        ("MAIN.PY", "x = 1\n", "python"),
        ("list.h", "int length(void);\n", "c"),
        ("schema.sql", "select 1;\n", "sql"),
        ("notes.unheard-of", "words\n", "text"),
    ],
)
def test_language_comes_from_the_name_or_the_shebang(path, text, language):
    assert [chunk.language for chunk in chunk_source(path, text)] == [language]
