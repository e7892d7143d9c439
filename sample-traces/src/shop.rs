//! The system behind the tools: one customer's orders, reached over a network that sometimes fails.

use rand::Rng;
use serde::Serialize;

use crate::Dice;

const UNAVAILABLE: f64 = 0.015;
/// The share of refunds that are paid, but whose answer never arrives.
const LOST_ANSWER: f64 = 0.25;
const TIMEOUT_MS: u64 = 5_000;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Placed,
    Delivered,
    Cancelled,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Order {
    pub order_id: String,
    pub item: &'static str,
    pub price: u64,
    pub refunded: u64,
    pub status: Status,
    pub street: String,
    pub country: String,
}

#[derive(Clone, Debug, Serialize)]
pub struct Customer {
    pub customer_id: String,
    pub email: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Trouble {
    NoSuchCustomer,
    NoSuchOrder,
    NotDelivered,
    AlreadySent,
    UnknownCountry,
    Unavailable,
    TimedOut,
}

pub struct Shop {
    customer: Customer,
    /// Newest first.
    pub orders: Vec<Order>,
    paid_keys: Vec<String>,
    network: Dice,
    waited_ms: u64,
}

impl Shop {
    pub fn new(customer: Customer, orders: Vec<Order>, network: Dice) -> Self {
        Self { customer, orders, paid_keys: Vec::new(), network, waited_ms: 0 }
    }

    /// The time spent on the network since this was last asked.
    pub fn take_waited_ms(&mut self) -> u64 {
        std::mem::take(&mut self.waited_ms)
    }

    pub fn customer(&mut self, email: &str) -> Result<&Customer, Trouble> {
        self.connect()?;
        (self.customer.email == email).then_some(&self.customer).ok_or(Trouble::NoSuchCustomer)
    }

    pub fn orders_of(&mut self, customer_id: &str) -> Result<&[Order], Trouble> {
        self.connect()?;
        (self.customer.customer_id == customer_id).then_some(&self.orders[..]).ok_or(Trouble::NoSuchCustomer)
    }

    pub fn order(&mut self, order_id: &str) -> Result<&mut Order, Trouble> {
        self.connect()?;
        self.orders.iter_mut().find(|order| order.order_id == order_id).ok_or(Trouble::NoSuchOrder)
    }

    /// Pays once for each key, and every time without one.
    pub fn refund(&mut self, order_id: &str, amount: u64, key: Option<&str>) -> Result<(), Trouble> {
        let paid_before = self.paid_keys.iter().any(|paid| Some(paid.as_str()) == key);
        let order = self.order(order_id)?;
        if order.status != Status::Delivered {
            return Err(Trouble::NotDelivered);
        }
        if !paid_before {
            order.refunded += amount;
            self.paid_keys.extend(key.map(str::to_owned));
        }
        if self.network.random_bool(LOST_ANSWER) {
            self.waited_ms += TIMEOUT_MS;
            return Err(Trouble::TimedOut);
        }
        Ok(())
    }

    pub fn cancel(&mut self, order_id: &str) -> Result<(), Trouble> {
        self.unsent_order(order_id)?.status = Status::Cancelled;
        Ok(())
    }

    pub fn redirect(&mut self, order_id: &str, street: &str, country: &str) -> Result<(), Trouble> {
        let order = self.unsent_order(order_id)?;
        if country.len() != 2 {
            return Err(Trouble::UnknownCountry);
        }
        (order.street, order.country) = (street.to_owned(), country.to_owned());
        Ok(())
    }

    fn unsent_order(&mut self, order_id: &str) -> Result<&mut Order, Trouble> {
        Some(self.order(order_id)?).filter(|order| order.status != Status::Delivered).ok_or(Trouble::AlreadySent)
    }

    fn connect(&mut self) -> Result<(), Trouble> {
        self.waited_ms += self.network.random_range(15..140);
        if self.network.random_bool(UNAVAILABLE) { Err(Trouble::Unavailable) } else { Ok(()) }
    }
}
