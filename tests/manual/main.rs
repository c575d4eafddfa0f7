//! Holds the manual to the product.
